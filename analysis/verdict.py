"""The findings in plain sentences."""

from collections import Counter
from statistics import mean, stdev

from ..data import METRICS
from ..data.digits import significant
from ..data.errors import listing
from .findings import PARTS, Row, ensembles
from .intervals import score_interval
from .results import Comparison, Model

_CONTROL_NAMES = {
    "single": "one learner",
    "independent": "as many independent learners",
    "winner": "the winner alone",
    "network": "one network",
    "trees": "trees on summaries",
    "features": "features alone",
    "edges": "edges alone",
    "constant": "a constant prediction",
}
_NOT_BOOSTERS = {"independent": "independent", "bagging": "bagged"}
_NEEDS = {
    ("features", "edges"): "This data needs both its features and its edges.",
    ("features",): "This data needs its edges.",
    ("edges",): "This data needs its features.",
}


def direction(metric: str) -> str:
    """Which scores are the better ones."""
    return "higher" if METRICS[metric].maximise else "lower"


def verdict(comparisons: list[Comparison], tables: dict[str, list[Row]]) -> list[str]:
    studied = [(each, model) for each in comparisons for model in ensembles(each)]
    differences, sentences = tables["differences"], []
    if blend := comparisons[0].blend if len(comparisons) == 1 else None:
        own = [row for row in differences if row["model"] == blend.name]
        sentences += _about_the_blend(comparisons[0], blend, own)
        differences = [row for row in differences if row not in own]
    if len(studied) == 1:
        comparison, model = studied[0]
        own = [
            r for r in differences if (r["dataset"], r["model"]) == (comparison.name, model.name)
        ]
        about = _about_one_model(comparison, model, {row["against"]: row for row in own})
        if model is comparison.saved:
            about.insert(
                sum(each.startswith("Warning") for each in about), _headline(comparison, model)
            )
        sentences += about
        sentences += _about_constants([row for row in differences if row not in own])
    else:
        sentences += _about_a_grid(differences) + _about_constants(differences)
    sentences += [
        f"Warning: on {row['dataset']}, {row['model']} collapsed to a constant prediction "
        f"in {row['collapsed_seeds']} of {row['seeds']} seeds."
        for row in tables["models"]
        if row["collapsed_seeds"] and not _is_part(row)
    ]
    sentences += [_about_the_metric(each, named=len(comparisons) > 1) for each in comparisons]
    sentences += filter(None, (each.why_no_solvable_sets for each in comparisons))
    return list(dict.fromkeys(sentences))


def _is_part(row: Row) -> bool:
    """That features or edges alone learn nothing is a finding, and no cause for a warning."""
    return any(name in (*PARTS, "edges-gcn") for name in row["model"].split("/"))


def _about_the_metric(comparison: Comparison, *, named: bool) -> str:
    metric, positive = comparison.metric, comparison.items.summary.get("positive")
    sentence = f"A {direction(metric)} {metric} is better."
    if positive is None:
        return sentence
    return f"{sentence} The positive class{f' of {comparison.name}' * named} is {positive}."


def _about_the_blend(comparison: Comparison, blend: Model, rows: list[Row]) -> list[str]:
    params = blend.runs[0].params
    count = len(blend.members)
    made_of = f"a blend of {count} trials" if count > 1 else "one trial"
    labels = "was not refitted on the validation and test labels: --refit does that"
    if params["refitted"] == "0":
        labels = "could not be refitted on all labels. With --refit, time does not limit that"
    elif params["refitted"] != "no":
        partly = "" if int(params["refitted"]) == count else f" in {params['refitted']} of them"
        labels = f"was refitted on all labels{partly}, and its scores are from before that"
    sentences = [
        f"The saved model is {made_of}{_kinds_of(blend)}. {_score(comparison, blend)}",
        f"It {labels}.",
    ]
    if scores := list(map(float, params["splits"].split())):
        sentences.append(
            f"Trained on each of the data's {len(scores)} splits, its test {comparison.metric} is "
            f"{significant(mean(scores))} with a standard deviation of "
            f"{significant(stdev(scores), 2)}. All other figures are for the first split."
        )
    if params["missing"]:
        sentences.append(
            f"There was no time for {params['missing']}. To complete the comparison with the "
            "controls, run the search again with --seeds 10 or a larger --time."
        )
    for row in rows:
        role, better = row["against"], row["outcome"] == "better"
        sentence = _against_a_control(comparison, blend, _CONTROL_NAMES[role], row)
        if role == "constant" and not better:
            sentences.insert(0, _warning(sentence))
        elif role != "constant" or len(rows) == 1:
            sentences.append(sentence)
        if role == "trees" and not better:
            sentences.append("So this data was not shown to need more than trees.")
    return sentences


def _headline(comparison: Comparison, model: Model) -> str:
    settings = model.runs[0].params
    made_of = f"one {settings['architecture']} learner"
    if (rounds := int(settings["rounds"])) > 1:
        made_of = (
            f"an ensemble of {rounds} learners ({settings['architecture']}, {settings['booster']})"
        )
    return f"The saved model is {made_of}. {_score(comparison, model)}"


def _kinds_of(blend: Model) -> str:
    """Such as " (60% trees, 40% gcn)", by the weights of its trials."""
    shares: Counter[str] = Counter()
    for run, weight in blend.members:
        settings = run.params if run else {}
        name = settings.get("architecture", "deleted trials")
        if settings.get("booster") == "alternating" and settings["rounds"] != "1":
            name = "boosting across kinds"
        shares[name] += round(1000 * weight)
    named = [f"{share / 1000:.0%} {name}" for name, share in shares.most_common()]
    return f" ({', '.join(named) if len(named) > 1 else next(iter(shares))})"


def _score(comparison: Comparison, model: Model) -> str:
    low, high = map(significant, score_interval(comparison, model))
    score = significant(model.values("test").mean())
    return f"Its test {comparison.metric} is {score} (95% interval {low} to {high})."


def _warning(sentence: str) -> str:
    return f"Warning: {sentence[0].lower()}{sentence[1:]}"


def _subject(comparison: Comparison, model: Model) -> str:
    if comparison.blend is None:
        return "model"
    return "saved model" if model is comparison.blend else model.role


def _about_one_model(comparison: Comparison, model: Model, against: dict[str, Row]) -> list[str]:
    alone = int(model.runs[0].params["rounds"]) == 1
    sentences = _about_boosting(model)
    for role, row in against.items():
        unboosted, better = role in ("single", "independent"), row["outcome"] == "better"
        if row["outcome"] == "the same model" or (alone and role == "independent"):
            continue
        if role == "constant" and better and len(against) > 1:
            continue
        name = "a learner tuned apart" if alone and unboosted else _CONTROL_NAMES[role]
        sentence = _against_a_control(comparison, model, name, row)
        if unboosted and row["cost_ratio"]:
            times = significant(row["cost_ratio"], 2)
            sentence += f" The {_subject(comparison, model)} took {times} times as long to train."
        if role == "constant" and not better:
            sentences.insert(0, _warning(sentence))
        else:
            sentences.append(sentence)
    if all(part in against for part in PARTS):
        beaten = tuple(part for part in PARTS if against[part]["outcome"] == "better")
        sentences += [_NEEDS[beaten]] if beaten else []
    return sentences + _about_guessed_labels(comparison, model)


def _about_boosting(model: Model) -> list[str]:
    """What a model is if it is not boosted, and whether boosting had its chance."""
    settings = model.runs[0].params
    if _is_boosted(settings):
        return []
    rounds = int(settings["rounds"])
    made_of = (
        f"{rounds} {_NOT_BOOSTERS[settings['booster']]} learners" if rounds > 1 else "one learner"
    )
    if model.role != "winner":
        return [f"The model is {made_of}. Boosting was not tried."]
    trials = model.study.of_kind("trial")
    boosted = [run for run in trials if _is_boosted(run.params)]
    if any(len(model.study.curve(run, "validation")) > 1 for run in boosted):
        tried = f"Boosting was tried in {len(boosted)} of {len(trials)} trials, and lost."
    else:
        tried = "Boosting was not tried: no trial trained a second learner under a booster."
    return [f"The winner is {made_of}. {tried}"]


def _is_boosted(settings: dict[str, str]) -> bool:
    return int(settings["rounds"]) > 1 and settings["booster"] not in _NOT_BOOSTERS


def _against_a_control(comparison: Comparison, model: Model, name: str, row: Row) -> str:
    """Amounts are given as better or worse, since a sign means the opposite for an error."""
    control, gain = comparison.find(row["against"], model), METRICS[comparison.metric].gain
    assert control is not None
    scores = [significant(each.values("test").mean()) for each in (model, control)]
    ends = sorted([gain(row["low"]), gain(row["high"])])
    gap, subject = significant(abs(row["difference"]), 3), _subject(comparison, model)
    amounts = [significant(abs(end), 3) for end in ends]
    if row["outcome"] == "better":
        claim = f"The {subject} beat {name}, by {gap}"
    elif row["outcome"] == "worse":
        claim = f"{name.capitalize()} did better than the {subject}, by {gap}"
        scores, amounts = scores[::-1], amounts[::-1]
    else:
        claim = f"The {subject} was not shown to beat {name}"
        amounts = [f"{amounts[0]} worse", f"{amounts[1]} better"]
    return (
        f"{claim}: test {comparison.metric} {' against '.join(scores)} "
        f"(95% interval {' to '.join(amounts)})."
    )


def _about_guessed_labels(comparison: Comparison, model: Model) -> list[str]:
    """Says whether a gain may be self-training's, and not boosting's."""

    def guesses(model: Model) -> bool:
        return float(model.runs[0].params.get("self_training", 0)) > 0

    if not (guesses(model) and (control := comparison.find("independent", model))):
        return []
    return [
        f"The {_subject(comparison, model)} also learned labels that it guessed for nodes outside "
        "the training set. "
        + (
            "So did the independent learners, so that is not what sets them apart."
            if guesses(control)
            else "The independent learners did not, so a gain over them may come from that."
        )
    ]


def _about_a_grid(rows: list[Row]) -> list[str]:
    tallies: dict[tuple[str, str], Counter[str]] = {}
    for row in rows:
        if row["against"] != "constant":
            key = row["model"].rpartition("/")[2], row["against"]
            tallies.setdefault(key, Counter())[row["outcome"]] += 1
    return [
        f"Against {_CONTROL_NAMES[against]}, {role} was better in {tally['better']}, worse in "
        f"{tally['worse']} and not shown to differ in "
        f"{tally.total() - tally['better'] - tally['worse']} of {tally.total()} comparisons."
        for (role, against), tally in tallies.items()
    ]


def _about_constants(rows: list[Row]) -> list[str]:
    weak = [
        f"{row['model']} on {row['dataset']}"
        for row in rows
        if row["against"] == "constant" and row["outcome"] != "better" and not _is_part(row)
    ]
    return [f"Warning: not shown to beat a constant prediction: {listing(weak)}."] if weak else []
