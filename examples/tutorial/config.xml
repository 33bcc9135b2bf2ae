<architecture>
  <pack use="standard"/>
  <pack use="wasm" file="jump.wasm"/>
</architecture>
