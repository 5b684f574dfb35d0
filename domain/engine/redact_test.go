package engine_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/jobsafety/jobsafety/domain/engine"
)

func TestRedactHidesATokenWhereverAURLHasIt(t *testing.T) {
	for text, want := range map[string]string{
		`Post "https://chat.example/services/T0123ABCD/B0123ABCD/a1B2c3D4e5F6g7H8i9J0k1L2": EOF`: `Post "https://chat.example/services/T0123ABCD/B0123ABCD/xxxxx": EOF`,
		`https://bots.example/bot123456:ABC-DEF1234ghIkl/sendMessage?chat_id=7`:                  `https://bots.example/xxxxx/sendMessage?chat_id=xxxxx`,
		`ping (https://ping.example:8443/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278): timeout`:         `ping (https://ping.example:8443/xxxxx): timeout`,
		`https://hooks.example/qwhzkfjrmtplxnbv/`:                                                `https://hooks.example/xxxxx/`,
		`postgres://app:p/ss@db:5432/app?password=x`:                                             `postgres://xxxxx@db:5432/app?password=xxxxx`,
		`amqp://app:42/SECRET@mq/v`:                                                              `amqp://xxxxx@mq/v`,
		`https://api.example/find?q=a b&api_key=SECRET`:                                          `https://api.example/find?q=xxxxx b&api_key=xxxxx`,
		`{"url":"https:\/\/app:SECRET@api.example\/v1"}`:                                         `{"url":"https://xxxxx@api.example/v1"}`,
		`sqlserver://db?password=P@ssSECRET&database=x`:                                          `sqlserver://xxxxx@xxxxx&database=xxxxx`,
		`postgres://app:p@db/app?sslpassword=x@SECRET`:                                           `postgres://xxxxx@xxxxx`,
		`https://api.example/v1?to=a@b.example&key=SECRET`:                                       `https://api.example/v1?to=xxxxx@xxxxx&key=xxxxx`,
		`https://app:p?ss@api.example/v1`:                                                        `https://xxxxx@api.example/v1`,
		`slack://hooks/T0/B0/a1B2c3D4e5F6g7H8`:                                                   `slack://hooks/T0/B0/xxxxx`,
		`https://app.example/callback#access_token=abc`:                                          `https://app.example/callback#access_token=xxxxx`,
	} {
		if got := engine.Redact(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestRedactHidesAPasswordWhateverSignsItHas(t *testing.T) {
	signs := strings.Split("&=?#/@:;%", "")
	for _, scheme := range []string{"postgres", "https"} {
		for _, a := range signs {
			for _, b := range signs {
				for _, c := range signs {
					secret := strings.Join([]string{"", a, b, c, ""}, "SECRET")
					for _, text := range []string{"://app:" + secret + "@db/v1?x=1", "://:" + secret + "==@db:1", "://me@corp:" + a + secret + "@db"} {
						if got := engine.Redact(scheme + text); strings.Contains(got, "SECRET") {
							t.Fatalf("%s%s\nbecame %s", scheme, text, got)
						}
					}
				}
			}
		}
	}
}

func TestRedactHidesAPasswordThatMadeAURLInvalid(t *testing.T) {
	for _, password := range []string{"SECRET/SECRET", "SECRET#SECRET", "SECRET SECRET", "SECRET?SECRET", `SECRET"SECRET`, "SECRET%SECRET"} {
		_, err := url.Parse("https://app:" + password + "@api.example/v1")
		if got := engine.Redact(err.Error()); strings.Contains(got, "SE") || !strings.Contains(got, "invalid") {
			t.Errorf("%v\nbecame %s", err, got)
		}
	}
}

func TestRedactKeepsWhatSaysWhichCallFailed(t *testing.T) {
	for _, text := range []string{
		`Get "https://pay.example/v1/payment_intents/42/confirm": 502`,
		`see https://pay.example/docs/error-codes/card-declined.html.`,
		`https://rates.example/rates/2026-07-01`,
		`https://files.example/exports/invoices-2026-07-01.csv`,
		`s3://bills/exports/Q3_2026_final_v2.csv`,
		`https://api.example:8443/users/a@b.example`,
		`parse "12x": invalid syntax`,
		`open /var/lib/reports/Q3_2026_final_v2.csv: no such file`,
	} {
		if got := engine.Redact(text); got != text {
			t.Errorf("got  %s\nwant %s", got, text)
		}
	}
}
