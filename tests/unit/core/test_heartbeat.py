from plugins.module_utils._core import progress


class OneBeat:
    def __init__(self):
        self.answers = iter([False, True])

    def wait(self, _seconds):
        return next(self.answers)


def test_the_heartbeat_leaves_the_stacks_own_step_once_an_item_has_begun(monkeypatch):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0)
    said = progress.Progress(lambda _line: None)
    said.say("", "Reading the catalogs.")
    said.say("greeter", "Waiting for OLM.")
    said.set_heartbeat("greeter", "Waiting for OLM.")
    said.beat_until(OneBeat())
    assert [(line.get("item"), line["msg"]) for line in said.timeline[2:]] == [("greeter", "Still waiting for OLM.")]
