"""What an agent is told before each round: the goal, and what is unproven and why."""

import shlex

from ..projections import receipts, runs
from ..projections.plan import CommandRecipe
from ..projections.progress import Progress
from .objective import Current
from .transact import Ledger
from .verify import receipt_of

_EXCERPT_BYTES = 4000
_ADVICE = {
    "protected_paths_changed": "These protected files differ from when the objective was frozen. Restore them:",
    "tree_changed": "These files changed while the checks ran, so no pass counts:",
}


def feedback(ledger: Ledger, current: Current, progress: Progress) -> str:
    lines = [f"# Goal\n\n{current.plan.goal}\n", f"Proven so far: {', '.join(progress.proven) or 'nothing'}.\n"]
    last = receipts.unseal(receipt_of(ledger, current.name), None) if current.state.attempts else None
    seen = {criterion.id: criterion for criterion in last.criteria} if last and last.tree == progress.tree else {}
    recipes = {recipe.criterion_id: recipe for recipe in current.plan.recipes}
    tampered = current.workspace.tampered(current.contract)
    for cell in progress.criteria:
        if cell.status == "proven" or not (recipe := recipes.get(cell.id)):
            continue
        lines.append(f"## Unproven: {cell.id}\n\n{recipe.statement}\n\nStatus: {cell.status} ({cell.reason}).")
        if isinstance(recipe, CommandRecipe):
            lines.append(f"Checked, in {recipe.cwd}, by: {shlex.join(recipe.argv)}")
        if recipe.protected_paths:
            lines.append(f"Do not change: {', '.join(recipe.protected_paths)}")
        criterion = seen.get(cell.id)
        if names := tampered.get(cell.id, criterion.files if criterion else [])[: receipts.LISTED_FILES]:
            lines += [_ADVICE.get(cell.reason, "Files:"), *(f"- {name}" for name in names)]
        if criterion and criterion.run:
            excerpt = runs.excerpt(ledger.store, f"process/{criterion.run}", _EXCERPT_BYTES)
            lines.append("\nIts output:\n\n    " + excerpt.rstrip().replace("\n", "\n    "))
        lines.append("")
    lines.append("Tests and the test runner's configuration are protected: changing them proves nothing.\n")
    return "\n".join(lines)
