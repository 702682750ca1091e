"""Time the peers of a case at their calibrated settings, leaving out those that cannot win."""

import numpy as np

from benchmarks import calibration, measure, results, trial

SLOW = 2  # seconds, beyond which calibration's time on one thread is trusted
QUICK = 0.05  # seconds, below which threads often cost more than they give
DOUBT = 1.2  # how far off a calibrated time may be

FAR_BEHIND = 2


def lowest(optimum, *answers):
    """The best objective known. Calibration has the `optimum` only if it used all the rows."""
    return np.min([optimum or answers[0], *answers], axis=0)


def _time_to_beat(case, peer, timed):
    """That of the fastest rival so far or, if the peer's library has a target of its own, of that library."""
    against_all = peer.library not in case.library_targets
    competing = [other for other in timed if other.library == peer.library or (other.rival and against_all)]
    return min((timed[other]["seconds"] for other in competing), default=np.inf)


def _worth_timing(case, peer, timed, calibrated, threads):
    """Whether the peer could win with perfect use of its threads, or costs little to show."""
    pace = min([1, *(outcome["cpu_seconds"] / calibrated[other] for other, outcome in timed.items())])
    seconds = calibrated[peer] * pace  # this machine may be quicker than the one that calibrated
    first_of_library = all(other.library != peer.library for other in timed)
    cheap = (
        calibration.AFFORDABLE if case.group == "headline" and first_of_library else calibration.NEGLIGIBLE
    )
    return seconds < cheap or seconds / threads < DOUBT * _time_to_beat(case, peer, timed)


def _one_thread_may_win(outcome, calibrated, to_beat):
    seconds = outcome["seconds"]
    out_of_reach = min(seconds, calibrated) > max(DOUBT * to_beat, QUICK)
    if outcome["threads"] == 1 or SLOW < seconds < calibrated or out_of_reach:
        return False
    return outcome["cpu_seconds"] > 1.1 * seconds or seconds > DOUBT * calibrated


def _outpaced(case, earlier):
    """The slow peers that an earlier record of the case shows far behind the one to beat, or left out."""
    outcomes, reasons = earlier.get("peers", {}), earlier.get("left_out", {})
    timed = {peer: outcomes[peer.name] for peer in case.peers if peer.name in outcomes}
    counted = {peer: outcome for peer, outcome in timed.items() if results.counts(outcome)}
    return [peer for peer in case.peers if reasons.get(peer.name) == trial.TOO_SLOW] + [
        peer
        for peer, outcome in timed.items()
        if outcome["seconds"] > max(calibration.AFFORDABLE, FAR_BEHIND * _time_to_beat(case, peer, counted))
    ]


def measure_peers(case, our_answer, intelex, earlier):
    """`earlier` is the case's record in another run, or empty."""
    if not case.peers:
        return {"peers": {}, "left_out": {}}
    outpaced = _outpaced(case, earlier)
    entry = calibration.load().get(case.key, {"peers": {}})
    if calibration.searched(case) and not entry["peers"]:
        entry = calibration.calibrate(case, intelex)
    # A peer with no tolerance to find needs no calibration, though it may show that the peer cannot win.
    fixed = [peer for peer in case.peers if not peer.tunable and peer.name not in entry["peers"]]
    unknown = {"dropped": "not calibrated"}
    settings = {peer: entry["peers"].get(peer.name, unknown) for peer in case.peers if peer not in fixed}
    left_out = {peer.name: found["dropped"] for peer, found in settings.items() if "dropped" in found}
    calibrated = {peer: found["cpu_seconds"] for peer, found in settings.items() if "dropped" not in found}
    for peer in outpaced:
        left_out[peer.name] = trial.TOO_SLOW
        calibrated.pop(peer, None)
    fixed = [peer for peer in fixed if peer not in outpaced]
    timed, all_threads = {}, case.threads or measure.CPUS

    def run(peer, threads):
        tol = settings[peer].get("tol") if peer.tunable else None
        outcome = trial.run(case, peer, tol=tol, threads=threads, budget=case.budget, intelex=intelex)
        can_tighten = tol and tol > calibration.TIGHT and "answer" in outcome
        if can_tighten and not case.agrees(outcome["answer"], lowest(entry.get("optimum"), our_answer)):
            settings[peer]["tol"] = calibration.tighter(tol)
            calibration.save(case.key, entry)
            return run(peer, threads)
        allowance = {"may_stop_short": True} if peer.may_stop_short else {}
        return (
            outcome
            | {"library": peer.library, "rival": peer.rival, "tol": tol, "threads": threads}
            | allowance
        )

    for peer in sorted(calibrated, key=calibrated.get):
        if not _worth_timing(case, peer, timed, calibrated, all_threads):
            left_out[peer.name] = trial.TOO_SLOW
        elif "failure" in (outcome := run(peer, all_threads)):
            left_out[peer.name] = outcome["failure"]
        else:
            timed[peer] = outcome
    for peer in fixed:
        if "failure" in (outcome := run(peer, all_threads)):
            left_out[peer.name] = outcome["failure"]
        else:
            timed[peer] = outcome
    for peer, outcome in timed.items():
        if peer in fixed and (peer.slow or outcome["seconds"] > SLOW):
            continue
        on_one_thread = calibrated.get(peer, outcome["seconds"])
        if _one_thread_may_win(outcome, on_one_thread, _time_to_beat(case, peer, timed)):
            timed[peer] = min(outcome, run(peer, 1), key=lambda one: one.get("seconds", np.inf))
    peers = {peer.name: timed[peer] for peer in case.peers if peer in timed}
    return {"peers": peers, "left_out": left_out, "optimum": entry.get("optimum")}
