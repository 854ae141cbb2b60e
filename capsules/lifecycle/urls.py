from projects.features import feature_modules

_features = feature_modules("capsules.lifecycle", "urls")
api_urls = [route for feature in _features for route in feature.api_urls]
page_urls = [route for feature in _features for route in feature.page_urls]
