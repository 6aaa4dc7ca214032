"""Writes the tutorial's two tables: a made-up bank's accounts, and the payments between them.

A mule account takes in many small payments, and passes the money on in a few large ones.
"""

from pathlib import Path

import numpy as np
import pandas as pd

ACCOUNTS, PAYMENTS = 1500, 9000

random = np.random.default_rng(0)
mule = random.random(ACCOUNTS) < 0.08
ids = np.array([f"AC{number:05}" for number in range(ACCOUNTS)])
accounts = pd.DataFrame(
    {
        "account": ids,
        "email": [f"{name.lower()}@example.com" for name in ids],
        "opened": np.datetime64("2022-01-01") + random.integers(700, size=ACCOUNTS),
        "branch": random.choice(["north", "south", "online"], ACCOUNTS),
        "income": np.where(random.random(ACCOUNTS) < 0.1, np.nan, random.gamma(9, 400, ACCOUNTS)),
        "mule": np.where(random.random(ACCOUNTS) < 0.8, np.where(mule, "yes", "no"), None),
    }
)

payer = random.integers(ACCOUNTS, size=PAYMENTS)
payee = random.choice(ACCOUNTS, PAYMENTS, p=(1 + mule) / (1 + mule).sum())
usual = 60 * np.where(mule[payer], 2.5, 1) * np.where(mule[payee], 0.5, 1)
payments = pd.DataFrame(
    {
        "payer": ids[payer],
        "payee": np.where(random.random(PAYMENTS) < 0.02, "SHOP", ids[payee]),
        "amount": usual * random.lognormal(0, 0.9, PAYMENTS),
        "date": np.datetime64("2024-01-01") + random.integers(90, size=PAYMENTS),
    }
)

Path("bank").mkdir(exist_ok=True)
accounts.round({"income": 2}).to_csv("bank/accounts.csv", index=False)
payments.round({"amount": 2}).to_csv("bank/payments.csv", index=False)
