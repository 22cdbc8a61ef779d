package price

import (
	"math"
	"strconv"
)

// HoursInMonth is a twelfth of a year, as the clouds count it.
const HoursInMonth = 730

// Caveat goes with every amount that is shown.
const Caveat = "Money is saved only when nodes go: these are the costs of the pods' requests, and an emptier node costs the same."

// Amount is money, in the currency of the price file.
type Amount float64

// Monthly returns an hourly amount by the month.
func (a Amount) Monthly() Amount {
	return a * HoursInMonth
}

// String has two decimals, or four for an amount below 1.
func (a Amount) String() string {
	if short := a.rounded(4); short != 0 && math.Abs(short) < 1 {
		return strconv.FormatFloat(short, 'f', 4, 64)
	}
	return strconv.FormatFloat(a.rounded(2), 'f', 2, 64)
}

// MarshalJSON drops the digits that only binary fractions add.
func (a Amount) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, a.rounded(9), 'f', -1, 64), nil
}

func (a Amount) rounded(decimals int) float64 {
	scale := math.Pow10(decimals)
	if whole := math.Round(float64(a) * scale); whole != 0 { // Not -0.
		return whole / scale
	}
	return 0
}

// For returns what some CPU costs, if this is the rate for one.
func (a Amount) For(milliCPU int64) Amount {
	return a * Amount(milliCPU) / 1000
}
