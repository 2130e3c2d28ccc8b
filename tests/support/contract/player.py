"""Plays a history on the sandbox, and asks the judges after each step."""

import base64
import time
from dataclasses import replace

from plugins.module_utils._base.lock import Lock, Proposal, agreed
from plugins.plugin_utils.reports import gate
from plugins.plugin_utils.reports.run import run_of

from .. import runner
from ..cluster import eventually
from . import disturbances, judges
from .histories import parse
from .items import Stack
from .steps import GATES, STEPS, ByHand, Change, Export, Gate, Locking, Outdated, starting_point

FLAGS = ("purge", "allow_data_loss", "force_conflicts")


class Player:
    def __init__(self, world):
        self.world, self.stack = world, Stack()
        self.taken, self.faults = [], []
        # Of the last run: the stack before it, its flags, and its message if it failed.
        self._old, self._flags, self._refusal = Stack(), frozenset(), None

    def play(self, history):
        """A fault does not end it, so that one does not hide the next."""
        for name, *words in parse(history):
            if self._refusal and not self._overrule():
                return
            step = STEPS[name]
            assert tuple(words) in step.choices(starting_point(step, self.stack)), f"cannot {name} {words} here"
            self.taken.append(" ".join([name, *words]))
            self._judge(self.taken[-1], self._take(step, words))

    def _overrule(self):
        """The user runs again with the options that the refusal names. Returns whether that got the run through."""
        while self._refusal and (flags := {flag for flag in FLAGS if flag in self._refusal} - self._flags):
            self._flags |= flags
            again = self._change(self._old, replace(self.stack, allowed=self._flags))
            self._judge(f"{self.taken[-1]}, again with {' and '.join(sorted(self._flags))}", again)
        return not self._refusal

    def _judge(self, title, faults):
        started = time.monotonic()
        found = [*faults, *judges.leaks(self.world, self.world.snapshot())]
        self.faults += [f"step {len(self.taken)}, {title}: {fault}" for fault in dict.fromkeys(found)]
        print(f"{time.monotonic() - started:5.1f} s  {title}")

    def _take(self, step, words):
        old = starting_point(step, self.stack)
        self.stack = step.declare(old, *words)
        if isinstance(step, Change):
            self._heal()
        step.act(self.world, self.stack, *words)
        self.world.ever_declared.update(judges.declared(self.world, self.stack.present))
        if isinstance(step, Change):
            yield from self._change(old, self.stack)
        elif isinstance(step, ByHand):
            yield from self._gates()
        elif isinstance(step, Gate):
            yield from self._gate_playbook(*words)
        elif isinstance(step, Export):
            self._export()
        elif isinstance(step, Outdated):
            yield from self._outdated()
        elif isinstance(step, Locking):
            yield from self._lock()

    def _change(self, old, new):
        world = self.world
        self.stack, self._old, self._flags, self._refusal = new.disarmed(), old, new.allowed, None
        if not world.arguments(new)["items"]:
            return
        before, check = world.settled(), None
        how, *words = new.disturbance or [None]
        if how == "kill":
            disturbances.kill(world, new, *words)
        elif how == "deny":
            yield from self._without_permission(new, *words)
        elif how == "one-by-one":
            yield from self._one_by_one(new, *words)
        else:
            check = world.run(new, check=True)
            yield from judges.any_writes("check mode", check)
        if how == "outage":
            with world.proxy.outage(*words):
                run = world.run(new, through_proxy=True)
        else:
            run = world.run(new)
        after = world.settled()
        if check:
            yield from judges.wrong_prediction(world, check, run, before, after)
        if run.has_failed:
            print(f"refused: {run.result.reason}: {run.result.msg}")
            needless = list(judges.needless_refusal(world, old, new, before, run))
            yield from needless
            if not needless and check and check.has_failed:
                yield from self._gates(new, is_refused=True)
            self._refusal = run.result.msg
        else:
            yield from (f"after the run, {each}" for each in judges.differences(world, new, after))
            yield from judges.busy_rerun(world.run(new))
            yield from self._gates(new)
        yield from judges.losses(world, old, new, before, world.settled())

    def _one_by_one(self, stack, start):
        """The user runs each item alone. It may be refused, but must lose nothing, and the whole run then ends it."""
        names = [item["name"] for item in self.world.arguments(stack)["items"]]
        for name in names if start == "first" else reversed(names):
            result = self.world.run(stack, only=[name]).result
            if result.get("reason") == "InternalError":
                yield f"with only {name}: {result.msg}"
            for other, own in result.item_results.items():
                if other != name and own["changes"]:
                    yield f"with only {name}, {other} changed too"

    def _without_permission(self, stack, access, resource):
        """The user looks and runs without it. The run that follows has it again."""
        user, live = disturbances.user_without(self.world, access, resource), self.world.snapshot()
        expected = judges.unchecked_gates(self.world, stack, live, access, resource)
        if any(judges.differences(self.world, stack, live)):
            expected["drift"] = True
        yield from self._judge_gates(stack, "inspected", expected, f"without the right to {access} {resource}", **user)
        self.world.run(stack, **user)

    def _gates(self, stack=None, is_refused=False):
        """A status and a plan take turns."""
        stack = stack or self.stack.disarmed()
        if self.world.arguments(stack)["items"]:
            state = "planned" if is_refused or len(self.taken) % 2 else "inspected"
            expected = judges.true_gates(self.world, stack, self.world.settled(), is_refused)
            yield from self._judge_gates(stack, state, expected, f"with state={state}")

    def _judge_gates(self, stack, state, expected, what, **connection):
        """In this process, as the playbooks decide it. The step `gate` runs the playbooks themselves."""
        looked = self.world.run(stack, state=state, **connection)
        report = run_of(looked.result, "localhost", state)
        rows = [
            f"{row['name']} is {row['status']}: {row['msg']}" for row in report.rows if row["status"] != "unmanaged"
        ]
        complaints = {name: report.reason or gate.complaint(report, [name]) for name in GATES}
        yield from judges.any_writes(f"state={state}", looked)
        yield from (f"{fault} {rows}" for fault in judges.wrong_gates(what, expected, complaints))

    def _gate_playbook(self, playbook, condition, form):
        world, stack = self.world, self.stack.disarmed()
        arguments, expected = world.arguments(stack), judges.true_gates(world, stack, world.settled())
        variables = {"bringup_items": arguments["items"], "bringup_fail_on": [condition]}
        variables.update({f"bringup_{key}": arguments[key] for key in ("name", "record_namespace") if key in arguments})
        variables["bringup_report_path"] = world.output / f"report.{form}"
        file = runner.write_yaml(world.sources / "variables.yml", variables)
        name = f"bringup.operators.{playbook}"
        play = world.cluster.playbook(name, world.sources, "-e", f"@{file}", "--diff", "-vvv", env=arguments["env"])
        world.shown.append(play.output)
        complaint = play.failure()["msg"] if play.code else ""
        yield from judges.wrong_gates(f"in {playbook}", expected, {condition: complaint})

    def _outdated(self):
        stack, live = self.stack.disarmed(), self.world.settled()
        looked = self.world.run(stack, state="outdated")
        yield from judges.any_writes("state=outdated", looked)
        report = run_of(looked.result, "localhost", "outdated")
        yield from judges.wrong_versions(self.world, stack, live, report, gate.complaint(report, ["outdated"]))

    def _lock(self):
        stack = self.stack.disarmed()
        locked = self.world.run(stack, state="locked", lock=Lock().as_data())
        yield from judges.any_writes("state=locked", locked)
        proposals = [Proposal.from_data(each) for own in locked.result.ok().lock_entries.values() for each in own]
        lock = agreed(Lock(), {"localhost": proposals}, is_whole_fleet=True)
        for row in self.world.run(stack, state="planned", lock=lock.as_data()).result.ok().report:
            if row["plan"]["hops"] or row["plan"]["blockers"]:
                yield f"a lock file of what runs would move or block {row['name']}: {row['plan']}"

    def _export(self):
        env = self.world.arguments(self.stack)["env"]
        result = self.world.cluster.run("cluster_export", dest="export.yml", env=env).ok()
        self.world.shown += [base64.b64decode(result.content).decode(), str(result)]

    def _heal(self):
        """Replaces the pods that crash."""

        def crashing():
            return [pod for pod in self.world.snapshot().of_kind("Pod") if "CrashLoopBackOff" in str(pod["status"])]

        def is_up():
            live = self.world.snapshot()
            phases = {csv["status"]["phase"] for csv in live.of_kind("ClusterServiceVersion")}
            available = [each["status"].get("availableReplicas") for each in live.of_kind("Deployment")]
            return all(available) and phases <= {"Succeeded"}

        if pods := crashing():
            for pod in pods:
                self.world.delete(("Pod", pod["metadata"]["name"]))
            eventually(lambda: not crashing() and is_up())
