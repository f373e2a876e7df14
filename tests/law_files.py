"""The real legislation files, and edits of them made without the readers under test."""

import gzip

from lxml import etree

from paribus.suites.documents.comparing.differences import Comparison
from paribus.suites.documents.reading.formats import read_input
from paribus.suites.documents.reading.sources import Source
from paribus.suites.documents.scoring import find_comparator

#: Each file's comparator, and its count of sections in the body as published with the data.
FILES = {
    "ee_riigiteataja/constitution_115052015002.xml": ("ee", 168),
    "ee_riigiteataja/constitution_OLDEST_12846827.xml": ("ee", 168),
    "ee_riigiteataja/constitution_PREV_127042011002.xml": ("ee", 168),
    "ee_riigiteataja/sample_with_amendments_103122024003.xml": ("ee", 7),
    "fi_finlex_consolidated/sample-code.xml": ("fi", 227),
    "fi_finlex_consolidated/sample-constitution.xml": ("fi", 131),
    "fi_finlex_consolidated/sample-ordinary-law.xml": ("fi", 25),
    "fi_finlex_consolidated/sample-regulation.xml": ("fi", 4),
    "fi_finlex_original/2003_434_fin.xml": ("fi", 71),
    "fi_finlex_original/2003_434_swe.xml": ("fi", 71),
    "fi_finlex_original/2018_1050_fin.xml": ("fi", 38),
    "nz_pco_legolas/document.example.xml": ("nz", 50),
    "nz_pco_nzlawapi/accidentcompensationbill.xml": ("nz", 9),
    "nz_pco_nzlawapi/buildingreg.xml": ("nz", 11),
    "nz_pco_nzlawapi/correctionsmothersbabiesbill.xml": ("nz", 7),
    "uk_clml_akn_pairs/nia-2022-21-enacted.akn.xml": ("uk", 4),
    "uk_clml_akn_pairs/nia-2022-21-enacted.xml": ("uk", 4),
    "uk_clml_akn_pairs/ukla-2017-1-enacted.akn.xml": ("uk", 20),
    "uk_clml_akn_pairs/ukla-2017-1-enacted.xml": ("uk", 20),
    "uk_clml_akn_pairs/ukpga-Geo6-6-7-48-1991-02-01.akn.xml": ("uk", 4),
    "uk_clml_akn_pairs/ukpga-Geo6-6-7-48-1991-02-01.xml": ("uk", 4),
    "uk_clml_legalize/sample-dpa-2018-enacted.xml.gz": ("uk", 215),
    "uk_clml_legalize/sample-dpa-2018-pit-2023.xml.gz": ("uk", 221),
    "uk_clml_legalize/sample-human-rights-1998.xml": ("uk", 23),
    "uk_clml_tna/anaw-2018-1-historical-2018-01-24.xml": ("uk", 12),
    "uk_clml_tna/ukpga_20020016_en.xml": ("uk", 22),
    "uk_clml_tna/ukpga_20210005_en.xml": ("uk", 7),
    "us_uslm/114hr2028enr_good.xml": ("us", 12),
    "us_uslm/114publ254-uslm.xml": ("us", 12),
    "us_uslm/COMPS-1656.xml": ("us", 8),
    "us_uslm/COMPS-339.xml": ("us", 22),
    "us_uslm/H2157_IH.XML": ("us", 25),
    "us_uslm/h2157_enr.XML": ("us", 25),
}
SMALL_FILES = [name for name in FILES if not name.endswith(".gz")]

_SECTIONS = ("{*}section", "{*}P1", "{*}paragrahv", "{*}prov")
_APART = {"quotedStructure", "BlockAmendment", "BlockExtract", "Schedules", "amend", "schedule"}
_APART |= {"end", "explnote", "skeletons", "quotedContent", "editorialNote"}
_NUMBERS = ("num", "Pnumber", "paragrahvNr", "kuvatavNr", "label")


def law_bytes(public_data, name):
    data = (public_data / "law" / name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


def read(data, suffix=""):
    data = data.encode() if isinstance(data, str) else data
    return read_input(Source("test", data, suffix), any_format=True)


def score(comparator, oracle, candidate, base=None, suffix=""):
    comparison = Comparison(
        read(oracle, suffix), read(candidate, suffix), base and read(base, suffix)
    )
    return find_comparator(comparator).score(comparison)


def found(differences):
    return [(one.kind, one.node.place) for one in differences]


class Editable:
    """A real file's XML. `sections` are its own, each with the wrapper that holds its heading."""

    def __init__(self, data):
        self.root = etree.fromstring(data)
        self.sections = [
            section
            for section in self.root.iter(*_SECTIONS)
            if not any(_name(above) in _APART for above in section.iterancestors())
        ]

    def __bytes__(self):
        return etree.tostring(self.root)

    def delete(self, at):
        block = self._block(at)
        block.getparent().remove(block)

    def add(self, after):
        """A new section 9999 with words of its own."""
        model = self.sections[after]
        new = etree.Element(model.tag)
        number = {"P1": "Pnumber", "paragrahv": "paragrahvNr", "prov": "label"}
        etree.SubElement(new, _like(model, number.get(_name(model), "num"))).text = "9999"
        etree.SubElement(new, _like(model, "p")).text = "Zebras shall graze on Tuesdays."
        self._block(after).addnext(new)

    def move(self, at, after):
        self._block(after).addnext(self._block(at))

    def reword(self, at):
        etree.SubElement(self.sections[at], _like(self.sections[at], "p")).text = "Zebra."

    def renumber(self, at):
        for child in self.sections[at]:
            if _name(child) in _NUMBERS:
                child.clear()
                child.text = "9999"

    def _block(self, at):
        section = self.sections[at]
        group = section.getparent()
        return group if _name(group) == "P1group" and len(group.findall("{*}P1")) == 1 else section


def _name(element):
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _like(element, name):
    return etree.QName(etree.QName(element).namespace, name).text
