<architecture>
  <pack use="standard"/>
  <services>
    <service use="knownow" staticFiles="pages"/>
  </services>
</architecture>
