<!-- Three failed logins to one account within a minute, and soon after them a successful one. -->
<then by="account" within="2m" emit="latest">
  <repeat by="account" min="3" within="1m">
    <filter><EQ name="result" value="failed"/></filter>
  </repeat>
  <filter><EQ name="result" value="ok"/></filter>
</then>
