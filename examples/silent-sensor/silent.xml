<!-- A reading, and then none on that topic for a minute. -->
<then by="@topic" within="60s">
  <topic>/sensors/**</topic>
  <not><topic>/sensors/**</topic></not>
</then>
