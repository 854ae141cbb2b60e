# ruff: noqa: F401
import investigations.anomalies.hooks
import investigations.bases.hooks
import investigations.branches.hooks
import investigations.bundles.hooks
import investigations.comparisons.hooks
import investigations.corpus.hooks
import investigations.cuts.hooks
import investigations.execution.hooks
import investigations.inbox.hooks
import investigations.runs.hooks
import investigations.searches.hooks
import investigations.workflow.hooks
