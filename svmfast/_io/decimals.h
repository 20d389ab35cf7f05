/* Between doubles and decimal text, correctly rounded and whatever the locale.
 *
 * Both directions multiply by a power of ten that is cut to 128 bits, after Lemire, "Number parsing
 * at a gigabyte per second" (2021). Where the cut could decide the rounding, or the power is not in
 * the table, the C library does the work. Call `init_decimals` first.
 */
#ifndef SVMFAST_DECIMALS_H
#define SVMFAST_DECIMALS_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned __int128 uint128;

enum {
    MAX_POWER = 54,          /* 5^54 fits 127 bits */
    MAX_EXACT_POWER = 22,    /* 10^22 is a double */
    MAX_WORD_DIGITS = 19,    /* so many fit 64 bits */
    MAX_TELLING_DIGITS = 770, /* no tie between two doubles has more */
    MAX_NUMBER_BYTES = 24,   /* of a written number: -1.2345678901234567e-308 */
    SHORTEST = 0,            /* as a precision: the fewest digits, from 15 on, that read back */
};

/* 10^q is at least bits * 2^exponent, and below (bits + 1) * 2^exponent. The top bit is set. */
static struct {
    uint128 bits;
    int exponent;
} powers[2 * MAX_POWER + 1];
static double exact_powers[MAX_EXACT_POWER + 1];
static uint64_t word_powers[MAX_WORD_DIGITS + 1];

static void init_decimals(void)
{
    uint128 five = 1;
    for (int q = 0; q <= MAX_POWER; q++, five *= 5) {
        int shift = 0;
        while (!(five << shift >> 127))
            shift++;
        powers[MAX_POWER + q].bits = five << shift;
        powers[MAX_POWER + q].exponent = q - shift;
        if (q == 0)
            continue;
        uint128 quotient = 0, rest = 1; /* long division of a power of two by 5^q */
        for (shift = 0; !(quotient >> 127); shift++) {
            rest *= 2;
            quotient = 2 * quotient + (rest >= five);
            if (rest >= five)
                rest -= five;
        }
        powers[MAX_POWER - q].bits = quotient;
        powers[MAX_POWER - q].exponent = -q - shift;
    }
    for (int q = 0; q <= MAX_EXACT_POWER; q++)
        exact_powers[q] = q ? 10 * exact_powers[q - 1] : 1;
    for (int q = 0; q <= MAX_WORD_DIGITS; q++)
        word_powers[q] = q ? 10 * word_powers[q - 1] : 1;
}

/* Reading */

static inline int is_digit(char c) { return (unsigned char)(c - '0') < 10; }

/* Sets *value to digits * 10^q, unless the table cannot tell how that rounds. */
static inline int scaled_by_table(uint64_t digits, int64_t q, double *value)
{
    if (q < -MAX_POWER || q > MAX_POWER)
        return 0;
    if (digits <= 1ull << 53 && q >= -MAX_EXACT_POWER && q <= MAX_EXACT_POWER) {
        double whole = (double)(int64_t)digits;
        *value = q < 0 ? whole / exact_powers[-q] : whole * exact_powers[q];
        return 1;
    }
    if (!digits)
        return 0;
    int zeros = __builtin_clzll(digits);
    /* The true product is less than 2 above this one. */
    uint64_t product = (digits << zeros) * (powers[MAX_POWER + q].bits >> 64) >> 64;
    int n_spare = 10 + (int)(product >> 63);
    uint64_t half = 1ull << (n_spare - 1);
    uint64_t spare = product & (2 * half - 1);
    if (spare == half || spare == half - 1)
        return 0;
    uint64_t mantissa = (product >> n_spare) + (spare > half);
    int exponent = powers[MAX_POWER + q].exponent + 128 + n_spare - zeros;
    uint64_t bits = ((uint64_t)(exponent + 1074) << 52) + mantissa; /* its top bit adds 1 */
    memcpy(value, &bits, sizeof bits);
    return 1;
}

/* The digits from p to end, read as an integer, times 10^q. strtod gets no decimal point, which
 * is all that a locale changes. */
static double scaled_by_library(const char *p, const char *end, int64_t q)
{
    char text[MAX_TELLING_DIGITS + 32] = "0";
    int length = 1, has_more = 0;
    for (; p < end; p++) {
        if (!is_digit(*p) || (*p == '0' && length == 1))
            continue;
        if (length <= MAX_TELLING_DIGITS) {
            text[length++] = *p;
        } else {
            has_more |= *p != '0';
            q++;
        }
    }
    if (has_more) {
        text[length++] = '1';
        q--;
    }
    snprintf(text + length, 16, "e%d", (int)(q < -9999 ? -9999 : q > 9999 ? 9999 : q));
    return strtod(text, NULL);
}

/* Appends the digits at p to *number, which wraps round if they are too many. */
static inline const char *read_digits(const char *p, uint64_t *number)
{
    uint64_t sum = *number;
    for (; is_digit(*p); p++)
        sum = 10 * sum + (uint64_t)(*p - '0');
    *number = sum;
    return p;
}

/* The same, eight at a time while there are so many. The CPU is little-endian. */
static inline const char *read_many_digits(const char *p, const char *end, uint64_t *number)
{
    const uint64_t each = 0x0101010101010101;
    for (; end - p >= 8; p += 8) {
        uint64_t word;
        memcpy(&word, p, 8);
        word ^= '0' * each;
        if (((word + (0x80 - 10) * each) | word) & 0x80 * each)
            break;
        word = (10 * word + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (100 * word + (word >> 16)) & 0x0000ffff0000ffff;
        *number = 100000000 * *number + (uint32_t)(10000 * word + (word >> 32));
    }
    return read_digits(p, number);
}

/* What follows a lower-case word that stands at p in any case, or NULL. */
static const char *after_word(const char *p, const char *word)
{
    for (; *word; p++, word++)
        if ((*p | 0x20) != *word)
            return NULL;
    return p;
}

static const char *read_nan_or_infinity(const char *p, double *value)
{
    const char *after = after_word(p, "nan");
    *value = after ? NAN : INFINITY;
    if (!after)
        after = after_word(p, "infinity");
    return after ? after : after_word(p, "inf");
}

static const char *read_exponent(const char *p, int64_t *q)
{
    int negative = *p == '-';
    p += negative || *p == '+';
    if (!is_digit(*p))
        return NULL;
    int64_t exponent = 0;
    for (; is_digit(*p); p++)
        if (exponent < 1ll << 40) /* more than any line has digits */
            exponent = 10 * exponent + (*p - '0');
    *q += negative ? -exponent : exponent;
    return p;
}

/* Whether the digits from p on, n_digits in all, fit a word once leading zeros are left out. */
static inline int fit_a_word(const char *p, ptrdiff_t n_digits)
{
    for (; n_digits > MAX_WORD_DIGITS && (*p == '0' || *p == '.'); p++)
        n_digits -= *p == '0';
    return n_digits <= MAX_WORD_DIGITS;
}

/* Reads the number at p and returns what follows it, or NULL if there is none. The byte before
 * `end` must be one that no number has. */
static inline __attribute__((always_inline)) const char *read_number(
    const char *p, const char *end, double *value)
{
    int negative = *p == '-';
    p += negative | (*p == '+');
    const char *first = p;
    uint64_t digits = 0;
    int64_t q = 0;
    p = read_digits(p, &digits);
    ptrdiff_t n_digits = p - first;
    if (*p == '.') {
        const char *fraction = p + 1;
        p = read_many_digits(fraction, end, &digits);
        q = fraction - p;
        n_digits -= q;
    }
    const char *last = p;
    double size;
    if (!n_digits) {
        p = read_nan_or_infinity(first, &size);
    } else {
        if ((*p | 0x20) == 'e')
            p = read_exponent(p + 1, &q);
        if (!fit_a_word(first, n_digits) || !scaled_by_table(digits, q, &size))
            size = scaled_by_library(first, last, q);
    }
    *value = copysign(size, -(double)negative + 0.5); /* a branch would be mispredicted */
    return p;
}

/* Writing */

/* A positive number, rounded to `precision` digits. */
typedef struct {
    uint64_t digits;
    int exponent; /* of the first digit */
} Decimal;

static Decimal rounded_by_library(double value, int precision)
{
    char text[64];
    Decimal decimal = {0, 0};
    snprintf(text, sizeof text, "%.*e", precision - 1, value);
    const char *mark = strrchr(text, 'e');
    for (const char *p = text; p < mark; p++)
        if (is_digit(*p))
            decimal.digits = 10 * decimal.digits + (uint64_t)(*p - '0');
    decimal.exponent = atoi(mark + 1);
    return decimal;
}

/* For a positive, finite value and 1 to 17 digits. */
static Decimal rounded(double value, int precision)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t mantissa = bits << 11 | 1ull << 63;
    int binary = (int)(bits >> 52) - 1023;
    /* This is the first digit's exponent, or one less. */
    Decimal decimal = {0, (int)floor(binary * 0.30102999566398120)};
    for (;; decimal.exponent++) {
        int q = precision - 1 - decimal.exponent;
        if (q < -MAX_POWER || q > MAX_POWER)
            return rounded_by_library(value, precision);
        uint128 power = powers[MAX_POWER + q].bits;
        /* The true product is less than 2 above this one. */
        uint128 product = mantissa * (power >> 64) + ((uint128)mantissa * (uint64_t)power >> 64);
        int n_spare = -1 - binary - powers[MAX_POWER + q].exponent;
        if (n_spare > 127)
            return rounded_by_library(value, precision);
        uint128 half = (uint128)1 << (n_spare - 1);
        uint128 spare = product & (2 * half - 1);
        if (spare == half || spare == half - 1)
            return rounded_by_library(value, precision);
        decimal.digits = (uint64_t)(product >> n_spare) + (spare > half);
        if (decimal.digits < word_powers[precision])
            return decimal;
    }
}

/* Writes exactly n_digits digits. */
static inline char *write_digits(char *out, uint64_t number, int n_digits)
{
    for (int i = n_digits - 1; i >= 0; i--, number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + n_digits;
}

static inline char *write_integer(char *out, uint64_t number)
{
    int n_digits = 1;
    while (n_digits <= MAX_WORD_DIGITS && number >= word_powers[n_digits])
        n_digits++;
    return write_digits(out, number, n_digits);
}

static char *write_positive(char *out, double value, int precision)
{
    if (value < exact_powers[precision] && value == (double)(int64_t)value)
        return write_integer(out, (uint64_t)value);
    Decimal decimal = rounded(value, precision);
    int is_scientific = decimal.exponent < -4 || decimal.exponent >= precision;
    int n_whole = is_scientific ? 1 : decimal.exponent + 1;
    int n_fraction = precision - n_whole;
    uint64_t fraction = decimal.digits;
    if (n_whole > 0) {
        out = write_digits(out, decimal.digits / word_powers[n_fraction], n_whole);
        fraction %= word_powers[n_fraction];
    } else {
        *out++ = '0';
    }
    if (fraction) {
        for (; fraction % 10 == 0; fraction /= 10)
            n_fraction--;
        *out++ = '.';
        out = write_digits(out, fraction, n_fraction);
    }
    if (!is_scientific)
        return out;
    int size = abs(decimal.exponent);
    *out++ = 'e';
    *out++ = decimal.exponent < 0 ? '-' : '+';
    return write_digits(out, (uint64_t)size, size < 100 ? 2 : 3);
}

/* Writes what printf's %.{precision}g does in the C locale, and returns its end. One more byte
 * than MAX_NUMBER_BYTES must be there to write. */
static char *write_number(char *out, double value, int precision)
{
    if (signbit(value))
        *out++ = '-';
    value = fabs(value);
    if (!isfinite(value))
        return (char *)memcpy(out, isnan(value) ? "nan" : "inf", 3) + 3;
    if (precision != SHORTEST)
        return write_positive(out, value, precision);
    for (precision = 15;; precision++) {
        double again;
        char *end = write_positive(out, value, precision);
        *end = ' ';
        read_number(out, end + 1, &again);
        if (again == value || precision == 17)
            return end;
    }
}

#endif
