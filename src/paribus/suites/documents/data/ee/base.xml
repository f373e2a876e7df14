<?xml version="1.0" encoding="UTF-8"?>
<oigusakt xmlns="tyviseadus_1_10.02.2010">
  <aktinimi><nimi><pealkiri>Külakiige seadus</pealkiri></nimi></aktinimi>
  <sisu>
    <paragrahv id="para1">
      <paragrahvNr>1</paragrahvNr>
      <kuvatavNr><![CDATA[§ 1.]]></kuvatavNr>
      <paragrahvPealkiri>Reguleerimisala</paragrahvPealkiri>
      <loige id="para1lg1">
        <sisuTekst><tavatekst>Käesolev seadus reguleerib külakiikede hooldamist.</tavatekst></sisuTekst>
      </loige>
    </paragrahv>
    <paragrahv id="para2">
      <paragrahvNr>2</paragrahvNr>
      <kuvatavNr><![CDATA[§ 2.]]></kuvatavNr>
      <paragrahvPealkiri>Ülevaatus</paragrahvPealkiri>
      <loige id="para2lg1">
        <sisuTekst><tavatekst>Kiik vaadatakse üle kord aastas.</tavatekst></sisuTekst>
      </loige>
    </paragrahv>
    <paragrahv id="para3">
      <paragrahvNr>3</paragrahvNr>
      <kuvatavNr><![CDATA[§ 3.]]></kuvatavNr>
      <paragrahvPealkiri>Kiikujate arv</paragrahvPealkiri>
      <loige id="para3lg1">
        <sisuTekst><tavatekst>Kiigel võib korraga olla kuni kümme inimest.</tavatekst></sisuTekst>
      </loige>
    </paragrahv>
    <paragrahv id="para4">
      <paragrahvNr>4</paragrahvNr>
      <kuvatavNr><![CDATA[§ 4.]]></kuvatavNr>
      <paragrahvPealkiri>Jõustumine</paragrahvPealkiri>
      <loige id="para4lg1">
        <sisuTekst><tavatekst>Käesolev seadus jõustub 2030. aasta 1. juunil.</tavatekst></sisuTekst>
      </loige>
    </paragrahv>
  </sisu>
</oigusakt>
