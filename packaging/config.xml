<architecture>
  <listen address="127.0.0.1:8000"/>
  <pack use="standard"/>
</architecture>
