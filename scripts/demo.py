"""What ``make demo`` runs: a tree to read, a forest that predicts better, a check and a report."""

from pathlib import Path

import pymc_forest as pmf

table = pmf.read_table(Path(__file__).parents[1] / "data" / "inbox.csv")
train, held_out = table[:1000], table[1000:]
print(f"Which of {len(table):,} simulated emails get a reply?\n")

print("== A tree to read\n")
tree = pmf.fit(train, "replied", pmf.Tree(max_depth=3), random_seed=1)
print(tree.summary())

print("\n== A forest that predicts better\n")
forest = pmf.fit(train, "replied", pmf.Forest(), random_seed=1)
if not forest.diagnostics().converged:  # a fit stops once its predictions have settled
    forest = forest.extend()
one, many = tree.score(held_out), forest.score(held_out)
print(f"Log loss on {len(held_out):,} emails that neither has seen, where less is better:")
print(f"  the base rate  {one['base_log_loss']:.3f}")
print(f"  the tree       {one['log_loss']:.3f}")
print(f"  the forest     {many['log_loss']:.3f}")
print("\nIts chance of a reply to three of them, with 90% intervals:")
print(forest.predict(held_out.head(3), label=1).round(2))

print("\n== A check: could the forest have produced these replies?\n")
print(forest.check().message)

print("\n== A report\n")
(output := Path("output")).mkdir(exist_ok=True)
forest.save(output / "forest.nc")
forest.report(output / "report.html")
print(f"Open {output / 'report.html'} in a browser. The fit is in {output / 'forest.nc'}.")
