from html.parser import HTMLParser

import rig

MARKUP = '<script>alert("x")</script> & <img src=x onerror=y> {{ 7*7 }} Привет 写真 مرحبا'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_keeps_text_as_text(simulated_rig, tmp_path):
    step = rig.LightFieldSet(grid="2x2", name=MARKUP, shutter_s="1/30")
    plan = rig.Plan(name=MARKUP, note=MARKUP, lamp=MARKUP, steps=[step])
    session = rig.run(simulated_rig(faults={"repeated": True, "at_shot": 3}).bench(), plan, tmp_path / "s")
    page = Page(session.folder / "report.html")

    assert page.text.count(MARKUP) == 5
    assert "Simulated" in page.text and "rejected (stale)" in page.text
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 2 * len(session.sets[0].record.shots)
    assert all(source.startswith("data:image/") for source in sources)
    assert {"svg"} == {tag for tag, _ in page.tags} & {"svg", "script", "link", "a"}
