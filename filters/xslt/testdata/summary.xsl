<?xml version="1.0" encoding="UTF-8"?>
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:param name="currency" select="'£'"/>
  <xsl:template match="/order">
    <xsl:if test="not(item)">
      <xsl:message terminate="yes">an order needs an item</xsl:message>
    </xsl:if>
    <summary items="{count(item)}" total="{sum(item/@price)}" currency="{$currency}"/>
  </xsl:template>
</xsl:stylesheet>
