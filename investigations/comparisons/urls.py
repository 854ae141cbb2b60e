from django.urls import path

from investigations.comparisons import api, policy_views, views
from investigations.comparisons.tester.api import ReplayAndCompareView

api_urls = [
    path("comparisons", api.Comparisons.as_view(), name="comparisons"),
    path("comparisons/<uuid:id>", api.OneComparison.as_view(), name="comparison"),
    path("comparisons/<uuid:id>/learn", api.Learn.as_view(), name="comparison-learn"),
    path("policy-proposals", api.Proposals.as_view(), name="policy-proposals"),
    path("policy-proposals/<uuid:id>", api.OneProposal.as_view(), name="policy-proposal"),
    path("policy-proposals/<uuid:id>/accept", api.Accept.as_view(), name="policy-proposal-accept"),
    path("comparator-policies", api.Policies.as_view(), name="comparator-policies"),
    path("comparator-policies/<uuid:id>", api.OnePolicy.as_view(), name="comparator-policy"),
]
page_urls = [
    path("comparisons", views.comparisons, name="comparisons"),
    path("comparisons/new", views.new_comparison, name="comparison-new"),
    path("comparisons/<uuid:id>", views.comparison, name="comparison"),
    path("comparisons/<uuid:id>/learn", views.learn, name="comparison-learn"),
    path("settings/comparator", policy_views.comparator_policy, name="comparator-policy"),
    path("settings/comparator/proposals/<uuid:id>", policy_views.proposal, name="policy-proposal"),
]
root_urls = [path("api/v1/tester/replay-and-compare", ReplayAndCompareView.as_view(), name="replay-and-compare")]
