<subscribe>
  <threshold name="celsius" above="90" reset="80"><require>celsius</require></threshold>
  <notification><pager/></notification>
</subscribe>
