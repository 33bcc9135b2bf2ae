<!-- The payments of each valid card, a burst at a time. -->
<settle by="card" after="1m">
  <filter><luhn name="card"/></filter>
</settle>
