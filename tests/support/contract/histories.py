"""Makes up histories. A history is text, with a semicolon between its steps.

Hypothesis works on the stack alone, which takes milliseconds, and the sandbox then plays what it has made up. So a
failure is neither shrunk nor run a second time, and histories can be spread over workers.
"""

import hypothesis
from hypothesis import strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from .items import Stack
from .owners import OWNERS
from .steps import STEPS, Change, starting_point

CANDIDATES = 12
# These have the most ways to go wrong.
FAVOURED = ("move", "move", "upgrade", "drop", "twist", "migrate", "roll-back", "plant", "plant-owned", "prune")
# The first takes a run for each item, and the others need an operator to tell.
ONLY_BY_HAND = ("one-by-one", "outdated", "lock")


class Machine(RuleBasedStateMachine):
    def __init__(self, first_owner, made):
        super().__init__()
        self.stack, self.steps, self.first_owner = Stack(), [], first_owner
        made.append(self)

    @initialize(data=strategies.data())
    def start(self, data):
        self._take("add", self.first_owner, "all")
        self._take("plant")
        self._draw(data, ["plant-owned"])

    @rule(data=strategies.data())
    def go_on(self, data):
        self._draw(data, [*(name for name in STEPS if name not in ONLY_BY_HAND), *FAVOURED])

    def end_with_a_run(self):
        """What is armed or edited last needs a run to show. False if no item is left to run."""
        if not isinstance(STEPS[self.steps[-1][0]], Change) and STEPS["rerun"].choices(self.stack.tidied()):
            self._take("rerun")
        return isinstance(STEPS[self.steps[-1][0]], Change)

    def _draw(self, data, names):
        choices = {name: step.choices(starting_point(step, self.stack)) for name, step in STEPS.items()}
        names = [name for name in names if choices[name]]
        name = data.draw(strategies.sampled_from(names))
        left = choices[name]
        # Word by word, so that an owner with many parts is no likelier than another.
        for place in range(len(left[0])):
            word = data.draw(strategies.sampled_from(list(dict.fromkeys(words[place] for words in left))))
            left = [words for words in left if words[place] == word]
        self._take(name, *left[0])

    def _take(self, name, *words):
        step = STEPS[name]
        self.stack = step.declare(starting_point(step, self.stack), *words)
        if isinstance(step, Change):
            self.stack = self.stack.disarmed()
        self.steps.append((name, *words))


def made_up(seed, length):
    """The seed picks the first owner in turn. Hypothesis starts with dull examples, so this takes the most varied."""
    made, first_owner = [], list(OWNERS)[seed % len(OWNERS)]
    settings = hypothesis.settings(
        max_examples=CANDIDATES,
        stateful_step_count=length + 1,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(seed)(lambda: Machine(first_owner, made)), settings=settings)
    whole = [machine.steps for machine in reversed(made) if machine.end_with_a_run()]
    steps = max(whole, key=lambda steps: len({name for name, *_ in steps} - {"rerun"}))
    return "; ".join(map(" ".join, steps))


def handover(first, second):
    """All that the second owner can hold moves to it, with data of every sort, and is then removed."""
    steps = [f"add {first} all", "plant", "plant-owned all kubectl", f"move a {second} all after"]
    if OWNERS[second].module:
        steps += ["plant", "plant-owned all application", "remove b"]
    return "; ".join(steps)


def parse(history):
    steps = [words for words in map(str.split, history.split(";")) if words]
    unknown = [name for name, *_ in steps if name not in STEPS]
    assert not unknown, f"no step is called {unknown[0]}: there are {', '.join(STEPS)}"
    return steps
