"""The findings in plain sentences."""

from collections import Counter

from .findings import Row
from .results import Comparison, Model

_AGAINST = {"single": "one learner", "independent": "as many independent learners"}
_VERBS = {
    "better": "beat",
    "worse": "did worse than",
    "not shown to differ": "was not shown to beat",
}
_NEEDS = {
    (True, True): "This data needs both features and edges: the model beat each part alone.",
    (True, False): "This data needs its edges. Edges alone were not shown to do worse.",
    (False, True): "This data needs its features. Features alone were not shown to do worse.",
    (False, False): "Neither features alone nor edges alone were shown to do worse than the model.",
}


def verdict(comparisons: list[Comparison], tables: dict[str, list[Row]]) -> list[str]:
    differences = tables["differences"]
    if len({(row["dataset"], row["model"]) for row in differences}) == 1:
        comparison = next(each for each in comparisons if each.name == differences[0]["dataset"])
        sentences = _about_one_model(differences, comparison.metric)
        sentences += _about_guessed_labels(comparison, differences[0]["model"])
    else:
        sentences = _about_a_grid(differences)
    for row in tables["models"]:
        # That a control can learn nothing is a finding, and its score already shows it.
        if row["collapsed_seeds"] and not row["model"].startswith(("features", "edges")):
            sentences.append(
                f"Warning: on {row['dataset']}, {row['model']} collapsed to a constant prediction "
                f"in {row['collapsed_seeds']} of {row['seeds']} seeds."
            )
    return sentences + list(
        dict.fromkeys(filter(None, (c.why_no_solvable_sets for c in comparisons)))
    )


def _about_one_model(rows: list[Row], metric: str) -> list[str]:
    against = {row["against"]: row for row in rows}
    sentences = []
    for role, name in _AGAINST.items():
        if (row := against.get(role)) and row["outcome"] in _VERBS:
            sentences.append(
                f"The ensemble {_VERBS[row['outcome']]} {name}: {_amount(row, metric)}, "
                f"at {row['cost_ratio']:.1f} times the training time."
            )
        elif row and role == "single":
            sentences.append(
                "The winner is a single learner: no ensemble did better in the search."
            )
        elif row:
            sentences.append("The winner is not boosted: no booster did better in the search.")
    if (row := against.get("constant")) and (row["outcome"] != "better" or len(against) == 1):
        verb = _VERBS[row["outcome"]]
        sentences.append(f"The model {verb} a constant prediction: {_amount(row, metric)}.")
    if {"features", "edges"} <= against.keys():
        beaten = [against[part]["outcome"] == "better" for part in ("features", "edges")]
        sentences.append(_NEEDS[beaten[0], beaten[1]])
    return sentences


def _about_guessed_labels(comparison: Comparison, name: str) -> list[str]:
    """Says whether a gain may be self-training's, and not boosting's."""

    def guesses(model: Model) -> bool:
        return float(model.runs[0].data.params.get("self_training", 0)) > 0

    model = next(each for each in comparison.models if each.name == name)
    if not (guesses(model) and (control := comparison.find("independent", model))):
        return []
    return [
        "The model also learned labels that it guessed for nodes outside the training set. "
        + (
            "So did the independent learners, so that is not what sets them apart."
            if guesses(control)
            else "The independent learners did not, so a gain over them may come from that."
        )
    ]


def _amount(row: Row, metric: str) -> str:
    interval = f"95% interval {row['low']:+z.3f} to {row['high']:+z.3f}"
    return f"{row['difference']:+.3f} test {metric} ({interval})"


def _about_a_grid(rows: list[Row]) -> list[str]:
    tallies: dict[tuple[str, str], Counter[str]] = {}
    for row in rows:
        if row["against"] in _AGAINST:
            key = row["model"].rpartition("/")[2], row["against"]
            tallies.setdefault(key, Counter())[row["outcome"]] += 1
    return [
        f"Against {_AGAINST[against]}, {role} was better in {tally['better']}, worse in "
        f"{tally['worse']} and not shown to differ in "
        f"{tally.total() - tally['better'] - tally['worse']} of {tally.total()} comparisons."
        for (role, against), tally in tallies.items()
    ]
