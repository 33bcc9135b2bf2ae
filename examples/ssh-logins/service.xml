<architecture>
  <pack use="standard"/>
  <allow url="http://127.0.0.1:9000/alerts"/>
</architecture>
