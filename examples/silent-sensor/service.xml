<architecture>
  <pack use="standard"/>
  <services>
    <service use="bridge" name="sensors" url="mqtt://127.0.0.1:1883" direction="in" remote="sensors/#" session="espalier"/>
  </services>
</architecture>
