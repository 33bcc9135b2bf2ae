<!-- How to read sshd's lines. It has no secrets, so it can go to every machine that has a log. -->
<architecture>
  <pack use="standard"/>
  <codecs>
    <codec use="lines" unmatched="skip">
      <!-- A visitor chooses the account's name, so the address is the last one on the line. -->
      <pattern><![CDATA[^(?<at>\S+) (?<host>\S+) sshd[\w-]*\[\d+\]: (?<result>Failed) \S+ for (invalid user )?(?<account>.*) from (?<address>\S+) port \d+ ssh2]]></pattern>
      <pattern><![CDATA[^(?<at>\S+) (?<host>\S+) sshd[\w-]*\[\d+\]: (?<result>Accepted) \S+ for (?<account>\S+) from (?<address>\S+) port \d+ ssh2]]></pattern>
    </codec>
  </codecs>
</architecture>
