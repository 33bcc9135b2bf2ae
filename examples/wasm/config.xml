<architecture>
  <pack use="standard"/>
  <pack use="wasm" file="payments.wasm">
    <filter use="digits" name="card"/>
    <filter use="mask" name="card" except="auditors"/>
  </pack>
</architecture>
