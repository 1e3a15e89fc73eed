"""The layouts in which people save JSON documents, and a small AIDA-CoNLL file."""

import json

LAYOUTS = {
    "lines": lambda values: "\n".join(map(json.dumps, values)),
    "array": lambda values: json.dumps(values, ensure_ascii=False),
    "indented array": lambda values: json.dumps(values, indent=2, ensure_ascii=False),
    "array of lines": lambda values: "[" + ",\n".join(map(json.dumps, values)) + "]",
    "indented": lambda values: "\n".join(json.dumps(each, indent="\t") for each in values),
}
AIDA = """-DOCSTART- (1 Page)
Jimmy\tB\tJimmy Page\tJimmy_Page\thttp://en.wikipedia.org/wiki/Jimmy_Page\t1\t/m/0
Page\tI\tJimmy Page\tJimmy_Page\thttp://en.wikipedia.org/wiki/Jimmy_Page\t1\t/m/0
"
Zyx\tB\tZyx\t--NME--

São\tB\tSão Paulo\tS\\u00e3o_Paulo
Paulo\tI\tSão Paulo\tS\\u00e3o_Paulo

-DOCSTART- (2testa None)
Nothing\t\t
"""
