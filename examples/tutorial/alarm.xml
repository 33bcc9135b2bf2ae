<jump name="celsius" over="5" by="sensor">
  <filter><ANY name="celsius"/></filter>
</jump>
