"""Units and currencies, in English and Mandarin."""

# Symbol, English (with its plural after a slash, unless that adds an s), Mandarin.
_UNITS = """
km kilometer 公里; m meter 米; cm centimeter 厘米; mm millimeter 毫米; μm micrometer 微米
nm nanometer 纳米; mi mile 英里; ft foot/feet 英尺; yd yard 码; kg kilogram 公斤
g gram 克; mg milligram 毫克; μg microgram 微克; mcg microgram 微克; lb pound 磅; lbs pound 磅
oz ounce 盎司; fl_oz fluid_ounce 液盎司; L liter 升; ml milliliter 毫升; mL milliliter 毫升
dL deciliter 分升; gal gallon 加仑; tsp teaspoon 茶匙; tbsp tablespoon 汤匙; h hour 小时
hr hour 小时; hrs hour 小时; min minute 分钟; mins minute 分钟; s second 秒; sec second 秒
secs second 秒; ms millisecond 毫秒; yr year 年; yrs year 年
mph mile_per_hour/miles_per_hour 英里每小时
kph kilometer_per_hour/kilometers_per_hour 公里每小时; °C degree_Celsius/degrees_Celsius 摄氏度
°F degree_Fahrenheit/degrees_Fahrenheit 华氏度; ° degree 度; Hz hertz/hertz 赫兹
kHz kilohertz/kilohertz 千赫; MHz megahertz/megahertz 兆赫; GHz gigahertz/gigahertz 吉赫
dB decibel 分贝; kPa kilopascal 千帕; hPa hectopascal 百帕; W watt 瓦; kW kilowatt 千瓦
MW megawatt 兆瓦; kWh kilowatt_hour 千瓦时; V volt 伏; mA milliamp 毫安
mAh milliamp_hour 毫安时; kcal kilocalorie 千卡; cal calorie 卡; hp horsepower/horsepower 马力
KB kilobyte KB; kB kilobyte KB; MB megabyte 兆; GB gigabyte GB; TB terabyte TB
Mbps megabit_per_second/megabits_per_second 兆比特每秒
Gbps gigabit_per_second/gigabits_per_second 吉比特每秒
fps frame_per_second/frames_per_second 帧每秒; px pixel 像素; rpm RPM/RPM 转每分
wk week 周; wks week 周; mo month 个月; mos month 个月; mth month 个月; qtr quarter 季度
s² second_squared/seconds_squared 二次方秒; ng nanogram 纳克; pg picogram 皮克; ug microgram 微克
mmHg millimeter_of_mercury/millimeters_of_mercury 毫米汞柱; μL microliter 微升; dl deciliter 分升
mmhg millimeter_of_mercury/millimeters_of_mercury 毫米汞柱; mol mole 摩尔; mmol millimole 毫摩尔
μmol micromole 微摩尔; umol micromole 微摩尔; nmol nanomole 纳摩尔; pmol picomole 皮摩尔
IU international_unit 国际单位; mIU milli-international_unit 毫国际单位; fL femtoliter 飞升
μIU micro-international_unit 微国际单位; mEq milliequivalent 毫当量; kJ kilojoule 千焦
U/L unit_per_liter/units_per_liter 单位每升; mg/d milligram_a_day/milligrams_a_day 毫克每天
U/mL unit_per_milliliter/units_per_milliliter 单位每毫升
mmol/l millimole_per_liter/millimoles_per_liter 毫摩尔每升; mSv millisievert 毫希沃特
bpm beat_per_minute/beats_per_minute 次每分钟; cc C-C/C-C 毫升
"""
# Each is also a unit of area and of volume, as in "ft²", "sq ft" and "cu ft".
_LENGTHS = """
km kilometer 公里; m meter 米; cm centimeter 厘米; mm millimeter 毫米; mi mile 英里
ft foot/feet 英尺; yd yard 码; in inch/inches 英寸
"""
_POWERS = [
    ("{}² {}^2 sq_{} sq._{} sq{}", "square", "平方"),
    ("{}³ {}^3 cu_{} cu._{}", "cubic", "立方"),
]
_CURRENCIES = """
$ dollar 美元; US$ US_dollar 美元; USD US_dollar 美元; HK$ Hong_Kong_dollar 港元
HKD Hong_Kong_dollar 港元; A$ Australian_dollar 澳元; AUD Australian_dollar 澳元
C$ Canadian_dollar 加元; CAD Canadian_dollar 加元; € euro 欧元; EUR euro 欧元; £ pound 英镑
GBP pound 英镑; ¥ yen/yen 元; JPY yen/yen 日元; RMB yuan/yuan 元; CNY yuan/yuan 元; ₹ rupee 卢比
INR rupee 卢比; ₩ won/won 韩元; ₽ ruble 卢布
NT$ Taiwan_dollar 新台币; S$ Singapore_dollar 新元
"""


def _table(rows: str, column: int) -> dict[str, str]:
    cells = [row.split() for row in rows.replace("\n", ";").split(";") if row.strip()]
    return {row[0].replace("_", " "): row[column].replace("_", " ") for row in cells}


def _areas_and_volumes(column: int) -> dict[str, str]:
    units: dict[str, str] = {}
    for forms, english, mandarin in _POWERS:
        power = f"{english} " if column == 1 else mandarin
        for symbol, names in _table(_LENGTHS, column).items():
            said = "/".join(power + name for name in names.split("/"))
            units |= {form.format(symbol).replace("_", " "): said for form in forms.split()}
    return units


ENGLISH_UNITS, MANDARIN_UNITS = (_table(_UNITS, n) | _areas_and_volumes(n) for n in (1, 2))
ENGLISH_CURRENCIES, MANDARIN_CURRENCIES = _table(_CURRENCIES, 1), _table(_CURRENCIES, 2)
