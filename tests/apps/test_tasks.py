"""The callback that hands work over to a page."""

from terrazzo.apps.frame.tasks import Tasks


def test_two_more_changes_follow_the_last_work_and_then_none():
    tasks, answers, sent = Tasks(on_error=str, on_busy=str, after=str), [], []
    tasks.beacon.param.watch(sent.append, "tags", onlychanged=False)
    tasks.submit("Adding", lambda: 1 + 1, answers.append)
    tasks.wait()
    assert (answers, sent) == ([2], [])
    for _ in range(100):
        tasks.tick()
    assert len(sent) == 2
