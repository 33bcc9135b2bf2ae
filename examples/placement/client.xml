<architecture>
  <!-- placement may also be server or client. -->
  <dispatcher use="remote" url="http://127.0.0.1:8000" placement="split"/>
  <subscription>
    <plugin use="filter"/> <plugin use="require"/> <plugin use="topic"/>
    <plugin use="then"/> <plugin use="repeat"/> <plugin use="not"/>
  </subscription>
  <notification> <plugin use="push"/> </notification>
</architecture>
