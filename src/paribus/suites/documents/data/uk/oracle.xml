<?xml version="1.0" encoding="UTF-8"?>
<Legislation xmlns="http://www.legislation.gov.uk/namespaces/legislation">
  <Primary>
    <PrimaryPrelims><Title>Public Clocks Act 2030</Title></PrimaryPrelims>
    <Body>
      <P1group>
        <Title>Duty to wind public clocks</Title>
        <P1 id="section-1">
          <Pnumber>1</Pnumber>
          <P1para>
            <P2 id="section-1-1">
              <Pnumber>1</Pnumber>
              <P2para><Text>A parish must wind each public clock in its care once a week.</Text></P2para>
            </P2>
            <P2 id="section-1-2">
              <Pnumber>2</Pnumber>
              <P2para><Text>A stopped clock must be restarted within <CommentaryRef Ref="c1"/><Substitution>21</Substitution> days.</Text></P2para>
            </P2>
            <P2 id="section-1-2A">
              <Pnumber>2A</Pnumber>
              <P2para><Text>Subsection (2) does not apply while birds nest in the tower.</Text></P2para>
            </P2>
          </P1para>
        </P1>
      </P1group>
      <P1group>
        <Title>Chimes</Title>
        <P1 id="section-2">
          <Pnumber>2</Pnumber>
          <P1para>
            <P2 id="section-2-1">
              <Pnumber>1</Pnumber>
              <P2para><Text>A public clock must not chime between midnight and six in the morning.</Text></P2para>
            </P2>
          </P1para>
        </P1>
      </P1group>
      <P1group>
        <Title>Short title</Title>
        <P1 id="section-3">
          <Pnumber>3</Pnumber>
          <P1para>
            <P2 id="section-3-1">
              <Pnumber>1</Pnumber>
              <P2para><Text>This Act may be cited as the Public Clocks Act 2030.</Text></P2para>
            </P2>
          </P1para>
        </P1>
      </P1group>
    </Body>
  </Primary>
  <Commentaries>
    <Commentary id="c1"><Para><Text>Word substituted in 2031.</Text></Para></Commentary>
  </Commentaries>
</Legislation>
