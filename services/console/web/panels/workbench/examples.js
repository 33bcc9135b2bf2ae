/** @type {{title: string, subscription: string, events: string}[]} */
export const examples = [
  {
    title: 'A break-in',
    subscription: `<!-- Three failed logins, then a good one. -->
<then by="account" within="10m" emit="latest">
  <repeat by="account" min="3" within="5m">
    <filter>
      <EQ name="login" value="failed"/>
    </filter>
  </repeat>
  <filter>
    <EQ name="login" value="ok"/>
  </filter>
</then>`,
    events: `{"@id":"e1","account":"admin","login":"failed"}
{"@id":"e2","account":"admin","login":"failed"}
{"@id":"e3","account":"guest","login":"ok"}
{"@id":"e4","account":"admin","login":"failed"}
{"@id":"e5","account":"admin","login":"ok"}`,
  },
  {
    title: 'A high price',
    subscription: `<filter>
  <topic>/quotes</topic>
  <GT name="price" value="100"/>
</filter>`,
    events: `{"@topic":"/quotes","price":99.5}
{"@topic":"/trades","price":250}
{"@topic":"/quotes","price":101.5}`,
  },
  {
    title: 'A rise',
    subscription: `<then by="symbol" within="5m">
  <filter as="first">
    <ANY name="price"/>
  </filter>
  <filter>
    <GT name="price" ref="first.price"/>
  </filter>
</then>`,
    events: `{"@id":"e1","symbol":"ACME","price":100}
{"@id":"e2","symbol":"ACME","price":98}
{"@id":"e3","symbol":"ACME","price":99}`,
  },
  {
    title: 'An unpaid order',
    subscription: `<!-- Fires when the time is up. -->
<then by="order" within="3s">
  <filter>
    <EQ name="state" value="placed"/>
  </filter>
  <not>
    <filter>
      <EQ name="state" value="paid"/>
    </filter>
  </not>
</then>`,
    events: `{"@id":"e1","order":1,"state":"placed"}
{"@id":"e2","order":2,"state":"placed"}
{"@id":"e3","order":1,"state":"paid"}`,
  },
];
