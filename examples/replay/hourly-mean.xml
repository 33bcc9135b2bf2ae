<!-- The mean and the highest temperature of each bed, hour by hour. -->
<window size="1h" by="bed">
  <require>celsius</require>
  <avg name="celsius" as="mean"/>
  <max name="celsius" as="highest"/>
</window>
