"""The rules of Chrome's Trace Event Format, for the kinds of event that Tactus writes."""
from collections import defaultdict


def checked_slices(trace):
    """The complete events of each thread, by the thread's name."""
    assert trace.get("displayTimeUnit", "ms") in ("ms", "ns")
    names, threads = {}, defaultdict(list)
    for event in trace["traceEvents"]:
        assert type(event["name"]) is str and type(event["pid"]) is int and type(event["tid"]) is int
        assert type(event["args"]) is dict and event["ph"] in ("M", "X")
        if event["ph"] == "M":
            key = {"process_name": event["pid"], "thread_name": (event["pid"], event["tid"])}[event["name"]]
            assert key not in names and type(event["args"]["name"]) is str
            names[key] = event["args"]["name"]
        else:
            assert type(event["cat"]) is str
            assert all(type(event[key]) in (int, float) and event[key] >= 0 for key in ("ts", "dur"))
            threads[event["pid"], event["tid"]].append(event)

    for (process, thread), events in threads.items():
        assert process in names and (process, thread) in names
        # Perfetto cuts each of the two numbers to whole nanoseconds.
        spans = [(int(1000 * event["ts"]), int(1000 * event["dur"])) for event in events]
        open_ends = []
        for begin, length in sorted(spans, key=lambda span: (span[0], -span[1])):
            open_ends = [end for end in open_ends if end > begin]
            assert all(begin + length <= end for end in open_ends), "a slice sticks out of the one that it begins in"
            open_ends.append(begin + length)
    return {names[thread]: events for thread, events in threads.items()}
