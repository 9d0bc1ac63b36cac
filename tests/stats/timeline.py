"""Checks the joined trace of a scenario. Arguments: the scenario and the number of ranks."""
import collections
import json
import sys
import time

scenario, ranks = sys.argv[1], int(sys.argv[2])
events = json.loads(sys.stdin.read() + "]")  # the format lets the bracket be missing
assert {event["pid"] for event in events} == set(range(ranks))

threads = collections.defaultdict(lambda: {"open": [], "time": 0})
slices = collections.defaultdict(list)
for event in events:
    if event["ph"] == "M":
        continue
    thread = threads[event["tid"]]
    assert thread.setdefault("pid", event["pid"]) == event["pid"]
    assert thread["time"] <= event["ts"] + 1 and abs(event["ts"] / 1e6 - time.time()) < 600
    thread["time"] = event["ts"] + event.get("dur", 0)
    if event["ph"] == "E":
        begun = thread["open"].pop()
        begun["args"].update(event["args"])
        begun["dur"] = event["ts"] - begun["ts"]
    else:
        slices[event["name"].split("_", 1)[1]].append(event)
        if event["ph"] == "B":
            thread["open"].append(event)
unfinished = {event["name"] for thread in threads.values() for event in thread["open"]}

if scenario in ("KILL", "SEGV"):
    assert unfinished == {"gaspi_allreduce_user"}
    assert len(slices["write"]) == 500 * ranks
elif scenario == "count":
    assert not unfinished and len(threads) == 5 * ranks
    assert len(slices["write"]) == 2001 * ranks
    assert sum("status" in s["args"] for s in slices["write"]) == ranks
    polls = sorted(s["args"]["calls"] for s in slices["notify_waitsome (polling)"])
    assert polls == [1] * ranks + [20000] * 4 * ranks
    assert slices["write_list"][1]["args"] == {"rank": 1, "elements": 2, "queue": 0, "size": 300}
    assert slices["broadcast"][0]["args"] == {"group": 0, "root": 1, "size": 4}
    assert slices["collective"][0]["args"] == {"pattern": 2, "group": 0, "root": 1, "size": 4}
    assert sum("status" in s["args"] for s in slices["collective"]) == ranks
    assert [s["args"]["tag"] for s in slices["operation_submit"]] == [7, 8] * ranks
    assert slices["post"][0]["args"] == {
        "action": 1, "rank": 0, "segment": 0, "offset": 1024, "size": 24, "queue": 1, "tag": 0}
    assert slices["lock"][0]["args"] == {"rank": 0, "segment": 0, "offset": 256, "mode": 1}
    assert all(len(slices[name]) == ranks for name in ("notify_take", "atomic", "unlock", "segment_ptr"))
    # Nobody leaves a barrier before all have entered it.
    barriers = slices["barrier"]
    assert max(s["ts"] for s in barriers) <= min(s["ts"] + s["dur"] for s in barriers) + 1000
elif scenario == "restart":
    assert [len(slices[name]) for name in ("proc_init", "write", "proc_term")] == [2 * ranks] * 3
elif scenario == "cut":
    assert slices["write"] and not slices["proc_term"]
else:
    assert not unfinished and len(slices["write"]) == 500 * ranks
