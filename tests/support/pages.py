"""A report as a reader sees it."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

HOSTILE = "<script>x</script> \"$\\frac{$ 軸受 & 'é'"
"""A name that is markup to HTML, to XML and to matplotlib, and that its fonts cannot draw."""


class Page(HTMLParser):
    """Parsing also checks that the page is self-contained and that its charts are well-formed."""

    def __init__(self, path):
        super().__init__()
        self.charts = {}
        """The text within each chart, by the chart's description."""
        self._words = []
        self._hidden = False
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        assert tag not in ("script", "link", "iframe")
        assert attributes.get("href", "#").startswith("#")
        self._hidden = tag in ("style", "title")
        if tag in ("td", "th", "dd"):
            self._words.append(" ")
        if tag == "img":
            kind, content = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            svg = ElementTree.fromstring(base64.b64decode(content))
            self.charts[attributes["alt"]] = [each.text for each in svg.iterfind(".//{*}text")]

    def handle_data(self, data):
        if not self._hidden:
            self._words.append(data)
