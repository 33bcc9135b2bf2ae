<!-- Three failures from one address within a minute, and soon after them a login from there. -->
<subscribe>
  <then by="address" within="5m" emit="latest">
    <repeat by="address" min="3" within="1m">
      <filter><EQ name="result" value="Failed"/></filter>
    </repeat>
    <filter><EQ name="result" value="Accepted"/></filter>
  </then>
  <notification>
    <webhook url="http://127.0.0.1:9000/alerts"/>
  </notification>
</subscribe>
