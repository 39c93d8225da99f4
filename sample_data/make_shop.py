"""Write the sample shop: made-up orders, and which customers stopped ordering. Needs pandas."""

from pathlib import Path

import numpy as np
import pandas as pd

OPENED, DAYS = pd.Timestamp("2024-01-01"), 366
HORIZON, ACTIVE = pd.Timedelta(days=28), pd.Timedelta(days=56)


def orders_of(customers, seed):
    """Customers join through the year. Some lose interest: they spend less and return more, and then stop."""
    random, rows = np.random.default_rng(seed), []
    for customer in range(1, customers + 1):
        day, gap, usual = random.uniform(-100, DAYS - 60), random.uniform(6, 16), random.lognormal(3.5, 0.4)
        leaves = day + 40 + random.exponential(220)
        while (day := day + random.gamma(3, gap / 3)) < min(leaves, DAYS):
            interest = min((leaves - day) / 50, 1)
            kind = "return" if random.random() < 0.45 - 0.4 * interest else random.choice(["shop", "web"])
            amount = usual * (0.4 + 0.6 * interest) * random.lognormal(0, 0.25)
            if day >= 0:
                rows.append((f"c{customer:03}", OPENED + pd.Timedelta(days=int(day)), kind, round(amount, 2)))
    orders = pd.DataFrame(rows, columns=["customer_id", "date", "kind", "amount"])
    orders = orders.sort_values(["date", "customer_id"], ignore_index=True)
    orders.insert(0, "order_id", 10_001 + orders.index)
    return orders


def snapshot(orders, cutoff):
    """The customers who were active at the cutoff. One has churned who ordered nothing in the next four weeks."""
    active = orders.customer_id[orders.date.between(cutoff - ACTIVE, cutoff)].drop_duplicates().sort_values()
    later = orders.customer_id[orders.date.between(cutoff, cutoff + HORIZON, inclusive="right")]
    return pd.DataFrame({"customer_id": active, "cutoff": cutoff, "churned": (~active.isin(later)).astype(int)})


def main():
    folder, orders = Path(__file__).parent, orders_of(250, seed=0)
    today = orders.date.max()
    snapshots = pd.concat([snapshot(orders, today - months * HORIZON) for months in (4, 3, 2, 1)])
    orders.to_csv(folder / "orders.csv", index=False)
    snapshots.to_csv(folder / "snapshots.csv", index=False)
    snapshot(orders, today)[["customer_id"]].to_csv(folder / "customers.csv", index=False)


if __name__ == "__main__":
    main()
