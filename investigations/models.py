# ruff: noqa: F401
import investigations.anomalies.models
import investigations.bases.models
import investigations.branches.models
import investigations.bundles.models
import investigations.comparisons.models
import investigations.corpus.models
import investigations.cuts.models
import investigations.searches.models
import investigations.workflow.models
