"""Latent classes from a survey's answers, which are strings with gaps. Needs pandas."""

import numpy as np
import pandas as pd

import mixwell as mw

rng = np.random.default_rng(0)

# Each of three classes gives its favourite answer to a question, or else answers at random.
favourites = {
    "commute": ["car", "train", "bicycle"],
    "home": ["suburb", "city", "city"],
    "holiday": ["beach", "museum", "mountains"],
    "shopping": ["weekly", "daily", "weekly"],
    "pet": ["dog", "cat", "none"],
}
classes = rng.choice(3, 1500, p=[0.5, 0.3, 0.2])
answers = pd.DataFrame(
    {
        question: np.take(options, np.where(rng.random(1500) < 0.7, classes, rng.choice(3, 1500)))
        for question, options in favourites.items()
    }
)
answers = answers.mask(rng.random(answers.shape) < 0.1)

fit = mw.gibbs(answers, 3, "categorical", nan_policy="omit", rng=0)
print("class sizes", fit.mean_mixture().weights.round(2))
print(f"{(fit.predict() == classes).mean():.0%} of people are put in their own class")

p = fit.draws["p"].mean(axis=(0, 1))  # (class, question, level)
for column, (question, levels) in enumerate(zip(fit.columns, fit.levels, strict=True)):
    table = pd.DataFrame(p[:, column, : len(levels)], columns=levels)
    print(table.rename_axis(columns=question).round(2))

person = pd.DataFrame([dict.fromkeys(favourites) | {"commute": "bicycle", "home": "city"}])
print("a cyclist in the city", fit.posterior(person, nan_policy="omit")[0].round(2))
