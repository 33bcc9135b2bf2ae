<changed name="door">
  <require>door</require>
</changed>
