"""Intervals and ratings, on simulated players whose strength is known."""

import numpy as np
import pytest
from scipy import optimize, special

from jaxzero.arena.ratings import ELO, Score, fit, pairings

# How often the two games of an opening hang together, and whether they then agree or split.
COUPLINGS = {"independent": (0, 1), "lopsided": (0.8, -1), "one-sided": (0.8, 1)}


def simulate(random, elo, pairs, coupling="independent", draws=0.3):
    """Each game by itself scores as `elo` says, on average."""
    share = 1 / (1 + 10 ** (-elo / 400))
    drawn = draws * 2 * min(share, 1 - share)
    chance, sign = COUPLINGS[coupling]
    luck = random.random((2, pairs))
    luck[1] = np.where(random.random(pairs) < chance, 0.5 + sign * (luck[0] - 0.5), luck[1])
    halves = 1 * (luck < share - drawn / 2) + (luck < share + drawn / 2)
    losses, draws, wins = np.bincount(halves.ravel(), minlength=3).tolist()
    return Score(wins, draws, losses, np.bincount(halves.sum(axis=0), minlength=5).tolist())


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize(("elo", "pairs"), [(0, 200), (100, 50), (300, 200)])
def test_a_matchs_interval_covers_the_truth_95_times_in_100(coupling, elo, pairs):
    random = np.random.default_rng(0)
    results = [simulate(random, elo, pairs, coupling).summary() for _ in range(1500)]
    assert 0.93 < np.mean([r["elo_low"] < elo < r["elo_high"] for r in results]) < 0.98


def test_treating_paired_games_as_independent_would_not():
    random = np.random.default_rng(0)
    shares = np.array([simulate(random, 0, 200, "one-sided", 0).share for _ in range(1000)])
    assert np.mean(abs(shares - 0.5) < 1.96 * 0.5 / 400**0.5) < 0.9


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize("elos", [[0, 50, 200, 450], range(0, 1600, 100)], ids=["few", "ladder"])
def test_a_tournaments_intervals_cover_the_truth_95_times_in_100(coupling, elos):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        matches = [
            (a, b, simulate(random, elos[a] - elos[b], 50, coupling))
            for a, b in pairings(len(elos))
        ]
        rated = fit(matches, 0)
        covered += [rated[p].elo_low < elos[p] < rated[p].elo_high for p in range(1, len(elos))]
    assert 0.92 < np.mean(covered) < 0.98


def test_a_worked_score():
    result = Score(wins=50, draws=52, losses=0, pairs=[0, 0, 13, 26, 12]).summary()
    assert result["score"] == 76 / 102
    assert result["elo"] == pytest.approx(400 * np.log10(76 / 26))


def test_the_fit_is_the_likeliest_set_of_ratings():
    random = np.random.default_rng(1)
    matches = [(a, b, simulate(random, random.normal(0, 150), 5000)) for a, b in pairings(4)]

    def surprise(strengths):
        gaps = np.array([np.r_[0, strengths][a] - np.r_[0, strengths][b] for a, b, _ in matches])
        shares = np.array([score.share for *_, score in matches])
        return -np.sum(shares * special.log_expit(gaps) + (1 - shares) * special.log_expit(-gaps))

    expected = ELO * optimize.minimize(surprise, np.zeros(3)).x
    assert [fit(matches, 0)[p].elo for p in (1, 2, 3)] == pytest.approx(expected, abs=0.1)
    assert fit(matches, 2)[2] == (0, 0, 0)
    assert fit(matches, 2)[0].elo == pytest.approx(-expected[1], abs=0.1)


@pytest.mark.parametrize("pairs", [1, 200, 50_000])
def test_clean_sweeps_stay_finite_and_in_order(pairs):
    sweep = Score(2 * pairs, 0, 0, [0, 0, 0, 0, pairs])
    result = sweep.summary()
    assert -np.inf < result["elo_low"] < result["elo"] < result["elo_high"] < np.inf
    assert result["score_high"] == 1
    rated = fit([(b, a, sweep) for a, b in pairings(12)], 0)
    assert np.isfinite(list(rated.values())).all()
    assert (np.diff([rated[player].elo for player in range(12)]) > 0).all()
    assert fit([("a", "b", sweep)], "b")["a"].elo == pytest.approx(result["elo"], abs=1e-6)
