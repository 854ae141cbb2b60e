# ruff: noqa: F401
import investigations.branches.admin
import investigations.comparisons.admin
import investigations.corpus.admin
import investigations.fixtures.admin
import investigations.inbox.admin
import investigations.promotion.admin
import investigations.searches.admin
