import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import iirpeak, lfilter, sawtooth

from benchmarks.speech_emotion import FAMILIES, compare, read_session
from tests.standins import TINY_RECIPE

RATE = 16_000
VOICES = {"ang": (260, "hate"), "exc": (340, "love"), "sad": (90, "monday"), "neu": (140, "today"), "xxx": (140, "")}


def vowel(pitch, random):
    """A glottal buzz through the formants of "ah"."""
    buzz = sawtooth(2 * np.pi * pitch * random.uniform(0.95, 1.05) * np.arange(RATE // 5) / RATE)
    return (8000 * sum(lfilter(*iirpeak(formant, 8, RATE), buzz) for formant in (730, 1090, 2440))).astype(np.int16)


def write_dialogue(session, dialogue, random):
    ratings, said = ["% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]"], []
    (sounds := session / "sentences" / "wav" / dialogue).mkdir(parents=True)
    for turn, (code, (pitch, word)) in enumerate(VOICES.items()):
        name = f"{dialogue}_F{turn:03}"
        wavfile.write(sounds / f"{name}.wav", RATE, vowel(pitch, random))
        ratings += [f"[6.2901 - 8.2357]\t{name}\t{code}\t[2.5000, 2.5000, 2.5000]", "C-E2:\tNeutral;\t()"]
        said.append(f"{name} [006.2901-008.2357]: you {word}")
    for folder, lines in (("EmoEvaluation", ratings), ("transcriptions", said)):
        (session / "dialog" / folder).mkdir(parents=True, exist_ok=True)
        (session / "dialog" / folder / f"{dialogue}.txt").write_text("\n".join(lines))


@pytest.mark.slow
def test_emotions_are_learnt_from_synthesised_speech_in_iemocaps_layout(tiny_start, tmp_path, capsys):
    random = np.random.default_rng(0)
    for session, dialogues in ((1, 8), (2, 2)):
        for number in range(dialogues):
            write_dialogue(tmp_path / f"Session{session}", f"Ses0{session}F_impro0{number}", random)
    first = read_session(tmp_path / "Session2")[:4]
    assert [(e.meme.caption, *e.categories) for e in first[:2]] == [("you hate", "angry"), ("you love", "happy")]
    assert [example.label for example in first] == [1, 1, 1, 0]

    settings = {"folds": 2, "epochs": 8, "batch_size": 8, "learning_rate": 0.01, "latent_width": 64, "dropout": 0.0}
    compare(tmp_path, TINY_RECIPE.with_settings(settings), tmp_path / "features", tiny_start)
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[0].strip("| ") for row in rows] == list(FAMILIES)
    assert min(float(row[-1][:5]) for row in rows[1:]) >= 0.75
