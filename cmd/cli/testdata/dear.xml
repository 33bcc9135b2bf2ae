<filter><GT name="price" value="100"/></filter>
