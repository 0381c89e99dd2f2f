"""The demo's network: its buildings and what it has sold. Every name, address and number is made up."""

from collections.abc import Mapping
from dataclasses import dataclass, field

NAME = "Rede Sabiá de Mídia Ltda."
ADDRESS = "Alameda dos Sabiás, 410, São Paulo, SP"

HOMES, OFFICES, MALLS = "Residencial", "Comercial", "Shopping"
PREMIUM = "Premium"  # A package.
SAO_PAULO, RIO, BELO_HORIZONTE, CURITIBA = "São Paulo", "Rio de Janeiro", "Belo Horizonte", "Curitiba"
STATES = {SAO_PAULO: "SP", RIO: "RJ", BELO_HORIZONTE: "MG", CURITIBA: "PR"}

# The opening hours of each kind of building, from Monday to Sunday.
HOURS = {
    HOMES: [range(7, 22)] * 7,
    OFFICES: [range(7, 20)] * 5 + [range(8, 14), range(0)],
    MALLS: [range(10, 22)] * 6 + [range(12, 20)],
}
AUDIENCES = {HOMES: 2, OFFICES: 5, MALLS: 24}  # Impressions a play.
OWNERS_TERMS = {HOMES: (15, 300), OFFICES: (20, 500), MALLS: (30, 1500)}  # Revenue share and minimum.


@dataclass(frozen=True)
class Building:
    code: str
    name: str
    kind: str
    city: str
    address: str
    screens: int
    company: str = ""  # Its owner, unless that is its condominium.
    package: str = ""

    @property
    def owner(self) -> str:
        return self.company or f"Condomínio {self.name}"

    @property
    def screen_ids(self) -> list[str]:
        return [f"{STATES[self.city]}-{self.code}-{number:02}" for number in range(1, self.screens + 1)]


@dataclass(frozen=True)
class Item:
    name: str
    pricing: str
    price: str
    seconds: int
    creatives: tuple[str, ...]
    booking: Mapping[str, str] = field(default_factory=dict)  # Cells of `bookings.csv`. Empty is everywhere.
    hours: range | None = None  # A daypart, from Monday to Friday.

    def is_booked_in(self, building: Building) -> bool:
        cells = {"venue_type": building.kind, "city": building.city, "tag": building.package}
        return self.booking.items() <= cells.items()

    def runs_at(self, weekday: int, hour: int) -> bool:
        return self.hours is None or (weekday < 5 and hour in self.hours)


@dataclass(frozen=True)
class Order:
    """`starts` and `ends` are a month, where 0 is the closed one, and a day, where 31 is always the last."""

    order_id: str
    advertiser: str
    campaign: str
    agency: str
    seller: str
    starts: tuple[int, int]
    ends: tuple[int, int]
    items: tuple[Item, ...]
    sold_percent: int = 98  # What is contracted, of all that the schedule can play.


_VALE, _TERRACO = "Vale do Ipê Shoppings S.A.", "Terraço Patrimonial Ltda."
BUILDINGS = (
    Building("PAI", "Edifício Paineiras", HOMES, SAO_PAULO, "Rua das Paineiras, 215", 3, package=PREMIUM),
    Building("MAR", "Solar da Maré Alta", HOMES, RIO, "Avenida das Gaivotas, 1020", 3, package=PREMIUM),
    Building("IPE", "Shopping Vale do Ipê", MALLS, SAO_PAULO, "Avenida dos Ipês, 3300", 2, _VALE),
    Building("JEQ", "Torre Jequitibá", OFFICES, SAO_PAULO, "Avenida dos Tucanos, 1750", 4, _TERRACO, PREMIUM),
    Building("MAN", "Residencial Manacá", HOMES, SAO_PAULO, "Rua dos Manacás, 88", 3),
    Building("SIB", "Edifício Sibipiruna", HOMES, SAO_PAULO, "Rua das Andorinhas, 642", 2),
    Building("ENS", "Empresarial Enseada", OFFICES, RIO, "Rua dos Faróis, 45", 3, _TERRACO, PREMIUM),
    Building("RES", "Shopping Restinga Mar", MALLS, RIO, "Avenida das Dunas, 900", 2, _VALE),
    Building("SER", "Mirante da Serra", HOMES, BELO_HORIZONTE, "Rua das Turmalinas, 301", 2),
    Building("BUR", "Empresarial Buriti", OFFICES, BELO_HORIZONTE, "Avenida dos Pequis, 1212", 2),
    Building("ARA", "Edifício Araucária", HOMES, CURITIBA, "Rua dos Pinhões, 77", 2, package=PREMIUM),
    Building("GRA", "Torre Gralha Azul", OFFICES, CURITIBA, "Avenida das Geadas, 560", 2),
)

_FAROL, _TRAMA, _PIPA = "Farol Alto Propaganda", "Trama Viva Comunicação", "Pipa Amarela Publicidade"
_NATIONAL, _SOUTHEAST, _LOCAL = "Contas nacionais", "Equipe Sudeste", "Varejo local"
_IN_HOMES, _IN_OFFICES, _IN_MALLS = ({"venue_type": kind} for kind in (HOMES, OFFICES, MALLS))
_IN_PREMIUM = {"tag": PREMIUM}
ORDERS = (
    # Its evidence is saved, at a fixed cost for each day, so its flight is half a month.
    Order(
        *("PI-1041", "Refrigerantes Aurora", "Aurora Zero", _FAROL, _NATIONAL, (0, 17), (0, 31)),
        items=(
            Item("Elevadores residenciais", "per_play", "0.12", 15, ("Lata", "Família"), _IN_HOMES),
            Item("Almoço no escritório", "per_play", "0.28", 10, ("Almoço",), _IN_OFFICES, range(11, 15)),
            Item("Shoppings", "per_play", "0.45", 15, ("Cinema",), _IN_MALLS),
        ),
        sold_percent=100,
    ),
    Order(
        *("PI-1042", "Banco Maré", "Conta sem tarifa", _TRAMA, _NATIONAL, (0, 1), (2, 31)),
        items=(
            Item("Chegada ao trabalho", "cpm", "68.00", 30, ("Empresas",), _IN_OFFICES, range(7, 11)),
            Item("Pacote Premium", "cpm", "42.00", 15, ("Cartão", "Aplicativo"), _IN_PREMIUM),
        ),
    ),
    Order(
        *("PI-1043", "Drogaria Sereno", "Entrega em uma hora", _PIPA, _SOUTHEAST, (0, 1), (2, 31)),
        items=(Item("Toda a rede", "per_play", "0.06", 10, ("Entrega", "Vitaminas")),),
    ),
    Order(
        *("PI-1044", "Academia Salto", "Matrícula grátis", "", _LOCAL, (0, 1), (1, 31)),
        items=(Item("Manhãs", "per_play", "0.18", 15, ("Treino",), {"city": SAO_PAULO}, range(7, 11)),),
    ),
    Order(
        *("PI-1045", "Colégio Horizonte", "Portas abertas", "", _LOCAL, (0, 3), (0, 22)),
        items=(Item("Belo Horizonte", "flat", "4800.00", 30, ("Visita",), {"city": BELO_HORIZONTE}),),
    ),
    Order(
        *("PI-1046", "Cine Estrela", "Estreias da temporada", _PIPA, _SOUTHEAST, (0, 10), (1, 20)),
        items=(Item("Shoppings", "flat", "18000.00", 30, ("Aventura", "Animação"), _IN_MALLS),),
    ),
    Order(
        *("PI-1047", "Fala Móvel", "Fibra em casa", _FAROL, _NATIONAL, (0, 15), (1, 31)),
        items=(Item("Toda a rede", "cpm", "19.50", 15, ("Fibra", "Portabilidade")),),
        sold_percent=115,  # So that pacing has an order that is behind.
    ),
    Order(
        *("PI-1048", "Viagens Rumo", "Serra e litoral", _TRAMA, _SOUTHEAST, (1, 1), (1, 31)),
        items=(Item("Rio de Janeiro", "per_play", "0.22", 30, ("Serra", "Litoral"), {"city": RIO}),),
    ),
    Order(
        *("PI-1049", "Construtora Alicerce Novo", "Parque das Águas", _TRAMA, _SOUTHEAST, (2, 1), (2, 31)),
        items=(Item("Pacote Premium", "flat", "26000.00", 30, ("Lançamento",), _IN_PREMIUM),),
    ),
    Order(
        *("PI-1050", "Mercados Boa Safra", "Feira da semana", "", _LOCAL, (2, 5), (3, 15)),
        items=(Item("Elevadores residenciais", "per_play", "0.10", 15, ("Ofertas",), _IN_HOMES),),
    ),
)
