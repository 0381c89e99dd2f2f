"""The titles by which a column or a file is known, in English and in Portuguese."""

import re
import unicodedata

from proofplay_dagster.catalog.cells import Cell

# A title that two columns share means the one that its kind of file has.
_OTHER_TITLES = {
    "screen_id": "tela, id da tela, id tela, código da tela",
    "venue": "edifício, prédio, local, condomínio",
    "venue_type": "tipo, tipo de local, tipo de edifício, tipo de prédio",
    "city": "cidade, município",
    "timezone": "fuso, fuso horário",
    "opens": "abre, abertura",
    "closes": "fecha, fechamento",
    "audience": "audiência",
    "active_from": "ativa desde, ativo desde, ativa de",
    "active_until": "ativa até, ativo até",
    "tags": "tag, pacotes, pacote, etiquetas",
    "tag": "tags, pacote, etiqueta",
    "address": "endereço",
    "state": "uf, estado",
    "day": "dia, data",
    "order_id": "pedido, pi, id do pedido, número do pedido",
    "advertiser": "anunciante, cliente",
    "tax_id": "cnpj, cpf, cnpj/cpf, cpf/cnpj",
    "seller": "vendedor, executivo",
    "starts_on": "início, data de início, data inicial",
    "ends_on": "fim, término, data de fim, data de término, data final",
    "pricing": "cobrança, modalidade, precificação",
    "price": "preço, valor",
    "contracted": "contratado, contratadas, quantidade",
    "spot_seconds": "segundos, duração, secundagem, seconds",
    "seconds": "segundos, duração, secundagem, spot_seconds",
    "makes_good": "compensa",
    "campaign": "campanha",
    "agency": "agência",
    "agency_tax_id": "cnpj da agência, cnpj agência",
    "agency_discount": "desconto da agência, desconto de agência, desconto agência, comissão da agência",
    "due_days": "prazo, prazo de pagamento, dias para vencimento",
    "cancelled_on": "cancelado em, cancelamento",
    "name": "nome, razão social",
    "plays_per_day": "inserções por dia, inserções/dia, exibições por dia",
    "share": "participação, cota",
    "tolerance": "tolerância",
    "weekdays": "dias da semana",
    "from": "de, das, hora inicial",
    "until": "até, às, hora final",
    "content_id": "conteúdo, criativo, peça, id do conteúdo",
    "owner": "proprietário, dono",
    "revenue_share": "repasse, participação",
    "minimum": "mínimo, mínimo mensal",
    "currency": "moeda",
    "logo": "logotipo, logomarca",
}

_PORTUGUESE_TITLES = {name: titles.split(",")[0] for name, titles in _OTHER_TITLES.items()} | {
    "tags": "pacotes",
    "tag": "pacote",
    "runs_on": "roda em",
    "own_bookings": "reservas próprias",
    "added_on": "incluída em",
    "days": "dias",
    "hours": "horário",
}
# The terms whose values the history writes in words of its own, and those words.
_WORDED_TERMS = ("pricing", "weekdays", "runs_on", "own_bookings", "days", "hours", "audience")
_PORTUGUESE_WORDS = {
    "per_play": "por exibição",
    "flat": "fixo",
    "booked screens": "telas reservadas",
    "any screen": "qualquer tela",
    "yes": "sim",
    "whole flight": "toda a vigência",
    "start": "início",
    "end": "fim",
    "to": "a",
    "from": "de",
    "closed": "fechado",
    "by the hour, mean": "por hora, média",
    **dict(zip("mon tue wed thu fri sat sun".split(), "seg ter qua qui sex sáb dom".split(), strict=True)),  # noqa: SIM905
}
_WORD = re.compile(rf"\b({'|'.join(_PORTUGUESE_WORDS)})\b")
_TERM = re.compile(r"(?:^|(?<=; ))(\w+): ([^;]*)")
_COLUMN = re.compile(r"""'[^']*'|"[^"]*"|\([^)]*\)|[\w-]+(?:\.\w+)?""")

KINDS_IN_PORTUGUESE = {
    "telas": "screens",
    "horarios": "hours",
    "pedidos": "orders",
    "reservas": "bookings",
    "itens": "items",
    "criativos": "creatives",
    "audiencia": "audience",
    "edificios": "venues",
    "locais": "venues",
    "rede": "network",
}


def bare(title: Cell) -> str:
    """A title without its letter case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", str(title)).lower())


def column_titles(name: str) -> set[str]:
    """Every bare title of a column."""
    return {bare(title) for title in (name, *_OTHER_TITLES.get(name, name).split(","))}


def in_portuguese(text: str) -> str:
    """A message with each column under a Portuguese title. Quoted text and file names stay as they are."""
    return _COLUMN.sub(lambda match: _PORTUGUESE_TITLES.get(match[0], match[0]), text)


def value_in_portuguese(term: str, text: str) -> str:
    """A term's value from the history or, with no term, all of an entry's. Users' text stays as it is."""
    if not term:
        return _TERM.sub(
            lambda each: f"{in_portuguese(each[1])}: {value_in_portuguese(*each.groups())}", text
        )
    return _WORD.sub(lambda word: _PORTUGUESE_WORDS[word[0]], text) if term in _WORDED_TERMS else text
