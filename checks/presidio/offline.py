"""Presidio, set up so that it downloads nothing."""

import tldextract
from presidio_analyzer import AnalyzerEngine, predefined_recognizers
from presidio_analyzer.nlp_engine import SpacyNlpEngine

# Presidio's check of an address would fetch the public suffix list. This one uses the bundled copy.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)

_RECOGNIZERS = {
    "email": predefined_recognizers.EmailRecognizer,
    "phone": predefined_recognizers.PhoneRecognizer,
    "card": predefined_recognizers.CreditCardRecognizer,
    "iban": predefined_recognizers.IbanRecognizer,
    "us_ssn": predefined_recognizers.UsSsnRecognizer,
    "ip": predefined_recognizers.IpRecognizer,
}


def analyzer(model_folder):
    return AnalyzerEngine(nlp_engine=SpacyNlpEngine([{"lang_code": "en", "model_name": str(model_folder)}]))


def pattern_search():
    """A function that gives the kind, start and end of what Presidio's recognizers for our kinds find."""
    recognizers = {kind: make() for kind, make in _RECOGNIZERS.items()}
    return lambda text: {
        (kind, found.start, found.end)
        for kind, recognizer in recognizers.items()
        for found in recognizer.analyze(text, recognizer.supported_entities, None)
    }
