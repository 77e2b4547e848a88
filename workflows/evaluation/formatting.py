"""Versions and their figures in words, the same in the terminal and on the page."""

from typing import Any

from memeaudit.formats.datasets.columns import HATE
from memeaudit.model.api.recipe import ATTENTION_DROPOUTS, SWITCHES

MEASURES = {"auroc": "AUROC", "accuracy": "accuracy", "f1": "F1", "precision": "precision", "recall": "recall"}
KINDS = {
    "starter": "starter",
    "trained": "trained",
    "combined": "combined",
    "checkpoints": "imported checkpoints",
    "predictions": "imported predictions",
    "plugin": "your own model",
}


def estimate(value: float | None, low: float | None = None, high: float | None = None, *, sign: str = "") -> str:
    if value is None:
        return "n/a"
    return f"{value:{sign}.3f}" + ("" if low is None else f" ({low:{sign}.3f} to {high:{sign}.3f})")


def figure(figures: dict[str, Any], name: str) -> str:
    return estimate(figures[name], *figures["intervals"][name])


def labels(record: dict[str, Any]) -> str:
    return f"snapshot {record['snapshot']}" if record["snapshot"] else record["labels"]


def measures(report: dict[str, Any]) -> list[tuple[str, str]]:
    """The lines of an evaluation."""
    lines = [("memes", f"{report['n']:,} ({report['hateful']:,} hateful)"), ("threshold", f"{report['threshold']:.3f}")]
    if report["meanings"] not in ([], [HATE]):
        lines.insert(1, ("the labels mean", " or ".join(report["meanings"])))
    lines += [(title, figure(report, name)) for name, title in MEASURES.items()]
    if (unseen := report["without_repeats"])["n"] < report["n"]:
        lines.append(("trained on", f"{report['trained_on']:,}, and {report['repeats']:,} repeats of training memes"))
        lines.append((f"AUROC on the other {unseen['n']:,}", figure(unseen, "auroc")))
    for kind, pairs in report["pair_accuracy"].items():
        if kind == "all" or pairs["n"]:
            title = "pair accuracy" if kind == "all" else f"pair accuracy, {kind}"
            lines.append((title, f"{estimate(**pairs['ranked'])}, n = {pairs['n']:,}" if pairs["n"] else "no pairs"))
    if classes := report["categories"]:
        lines.append(("categories", f"{len(classes['classes'])} classes on {classes['n']:,} memes"))
        lines += [(f"macro {MEASURES[name]}", figure(classes, name)) for name in ("precision", "recall", "f1")]
    return lines


def caveats(report: dict[str, Any]) -> list[str]:
    name, found = report["version"], []
    if report["trained_on"]:
        found.append(
            f"{name} was trained on {report['trained_on']:,} of these {report['n']:,} memes, or on exact copies, "
            "which may flatter it. "
            f"Without them and their repeats the AUROC is {figure(report['without_repeats'], 'auroc')}."
        )
    if not report["training_data_known"]:
        found.append(f"{name} was trained elsewhere, at least in part, so it may have seen any of these memes.")
    if report["not_scored"]:
        found.append(f"Labelled memes that have no score from {name}, and are not counted: {report['not_scored']:,}.")
    if report["no_verdict"]:
        found.append(no_verdict(name, report["no_verdict"]))
    if report["n"] and report["auroc"] is None:
        found.append("AUROC needs both hateful and not hateful memes.")
    return found


def no_verdict(version: str, count: int) -> str:
    return f"Memes on which {version} gave no verdict, and which are not counted: {count:,}. That may flatter it."


def own_auroc(version: dict[str, Any]) -> str:
    return estimate(**version["metrics"]["auroc"]) if "auroc" in version["metrics"] else ""


def own_macro_f1(version: dict[str, Any]) -> str:
    return estimate(**version["metrics"]["categories"]["f1"]) if "categories" in version["metrics"] else ""


def variants(version: dict[str, Any]) -> str:
    """Which of the papers' variants a version was trained with."""
    settings = version["settings"]
    used = {
        "VGG": settings.get("picture_encoder") == "vgg",
        **{name.replace("_", " "): settings.get(name) == "on" for name in SWITCHES},
        "warm-up": settings.get("warm_up_epochs"),
        "auxiliary task": version["auxiliary_texts"],
        "attention dropouts": any(settings.get(name) for name in ATTENTION_DROPOUTS),
        "ranking loss": settings.get("ranking_weight"),
    }
    return ", ".join(name for name, on in used.items() if on)


def model_labelled(summary: dict[str, Any]) -> str:
    """What a run took from a second opinion, if anything."""
    taught = summary.get("model_labelled")
    return "{memes:,} memes ({hateful:,} hateful), by {by}".format(**taught) if taught else ""


def facts(version: dict[str, Any]) -> list[tuple[str, str]]:
    """What is known of a version from `registry.describe`."""
    fitted = version["kind"] == "combined"
    found = {
        "kind": KINDS[version["kind"]],
        "family": version["family"],
        "variants": variants(version),
        "members": version["members"],
        "built on": version["base"] or ", ".join(version["combined"] or ()),
        "labels": labels(version),
        "weighed on" if fitted else "trained on": version["trained_on"] and f"{version['trained_on']:,} memes",
        "model-labelled": model_labelled(version["data"] or {}),
        "preset": version["preset"],
        "seed": version["seed"],
        "threshold": f"{version['threshold']:.3f}",
        "categories": ", ".join(version["categories"]),
        "AUROC on those memes" if fitted else "cross-validated AUROC": own_auroc(version),
        "cross-validated macro F1": own_macro_f1(version),
    }
    return [(name, str(value)) for name, value in found.items() if value not in (None, "")]


def side_by_side(comparison: dict[str, Any]) -> list[tuple[str, str, str]]:
    """The lines of a comparison: the measure, the candidate's figure and the reference's."""
    reference = dict(measures(comparison["reference"]))
    return [(name, value, reference.get(name, "n/a")) for name, value in measures(comparison["candidate"])]


def comparison_caveats(comparison: dict[str, Any]) -> list[str]:
    found = [*caveats(comparison["candidate"]), *caveats(comparison["reference"])]
    if comparison["not_scored"]:
        found.append(f"Memes that lack a score from one of the two, and are not counted: {comparison['not_scored']:,}.")
    return list(dict.fromkeys(found))


def ranking_table(ranking: dict[str, Any]) -> list[tuple[str, ...]]:
    """The header, then a line for each version."""
    header = ("version", "family", "AUROC", f"against {ranking['reference']}", "accuracy", "categories' macro F1")
    return [header] + [
        (
            each["version"],
            ", ".join(filter(None, (each["family"], each["variants"]))),
            figure(each, "auroc"),
            estimate(**each["auroc_difference"], sign="+") if each["auroc_difference"] else "",
            estimate(each["accuracy"]),
            figure(each["categories"], "f1") if each["categories"] else "",
        )
        for each in ranking["versions"]
    ]


def ranking_caveats(ranking: dict[str, Any]) -> list[str]:
    found = [caveat for each in ranking["versions"] for caveat in caveats(each)]
    if ranking["not_scored"]:
        found.append(f"Memes that lack a score from some version, and are not counted: {ranking['not_scored']:,}.")
    return list(dict.fromkeys(found))
