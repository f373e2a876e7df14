<?xml version="1.0" encoding="UTF-8"?>
<akomaNtoso xmlns="http://docs.oasis-open.org/legaldocml/ns/akn/3.0">
  <act name="main">
    <meta>
      <identification source="#example">
        <FRBRWork><FRBRcountry value="fi"/></FRBRWork>
      </identification>
    </meta>
    <preface><p><docTitle>Laki kylän soutuveneistä</docTitle></p></preface>
    <body>
      <chapter eId="chp_1">
        <num>1 luku</num>
        <heading>Veneiden käyttö</heading>
        <section eId="chp_1__sec_1">
          <num>1 §</num>
          <heading>Soveltamisala</heading>
          <subsection eId="chp_1__sec_1__subsec_1">
            <content><p>Tätä lakia sovelletaan kylän yhteisiin soutuveneisiin.</p></content>
          </subsection>
        </section>
        <section eId="chp_1__sec_2v20310412">
          <num>2 §</num>
          <heading>Lainausaika</heading>
          <subsection eId="chp_1__sec_2v20310412__subsec_1v20310412">
            <content><p>Veneen saa lainata enintään viideksi päiväksi.</p></content>
          </subsection>
          <subsection eId="chp_1__sec_2v20310412__subsec_2v20310412">
            <content><p>Vene on palautettava samaan rantaan, josta se on otettu.</p></content>
          </subsection>
        </section>
        <section eId="chp_1__sec_2av20310412">
          <num>2 a §</num>
          <heading>Pelastusliivit</heading>
          <subsection eId="chp_1__sec_2av20310412__subsec_1v20310412">
            <content><p>Veneessä on oltava pelastusliivi jokaiselle matkustajalle.</p></content>
          </subsection>
          <subsection eId="chp_1__sec_2av20310412__subsec_2v20310412">
            <content><p>Liivit tarkastetaan joka kevät.</p></content>
          </subsection>
        </section>
        <section eId="chp_1__sec_3">
          <num>3 §</num>
          <heading>Talvisäilytys</heading>
          <subsection eId="chp_1__sec_3__subsec_1">
            <content><p>Veneet nostetaan maihin ennen järven jäätymistä.</p></content>
          </subsection>
        </section>
        <section eId="chp_1__sec_4">
          <num>4 §</num>
          <heading>Voimaantulo</heading>
          <subsection eId="chp_1__sec_4__subsec_1">
            <content><p>Tämä laki tulee voimaan 1 päivänä toukokuuta 2030.</p></content>
          </subsection>
        </section>
      </chapter>
    </body>
  </act>
</akomaNtoso>
