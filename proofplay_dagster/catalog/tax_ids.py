"""Checking a Brazilian CNPJ or CPF, while letting other countries' ids through."""

import re

from stdnum.ar import cuit
from stdnum.au import abn
from stdnum.br import cnpj, cpf
from stdnum.fr import siret
from stdnum.it import iva
from stdnum.pe import ruc

from proofplay_dagster.translation.phrases import phrase

_BRAZILIAN = re.compile(r"(\w{1,2}\.\w{3}\.\w{3}|\d{8})/\w{4}-?\d\d|\d{2,3}\.\d{3}\.\d{3}-\d\d|\d{9}-\d\d")
_SAME_LENGTH = (siret, cuit, ruc, abn, iva)  # Other countries' ids of 11 or 14 digits.


def fault(tax_id: str) -> str:
    """The rest of a sentence that says what is wrong with an id, or nothing."""
    if re.fullmatch(r"(?i)\d([.,]\d+)?E\+\d\d", tax_id):
        return phrase("is a long id that a spreadsheet has rounded. Format it as text and type it again")
    if cnpj.is_valid(tax_id) or cpf.is_valid(tax_id):
        return ""
    is_plain = tax_id.isdecimal()
    if is_plain and any(country.is_valid(tax_id) for country in _SAME_LENGTH):
        return ""
    if is_plain and (cnpj.is_valid(tax_id.zfill(14)) or (len(tax_id) == 10 and cpf.is_valid(f"0{tax_id}"))):
        return phrase(
            "is a CNPJ or CPF that has lost its leading zeros. Format it as text and type it again, "
            "or put the country's letters before another country's id"
        )
    if _BRAZILIAN.fullmatch(tax_id) or (is_plain and len(tax_id) in (11, 14)):
        return phrase(
            "is not a CNPJ or CPF, as its check digits are wrong. Correct it, "
            "or put the country's letters before another country's id"
        )
    return ""
