# Writes reference.csv, which test_against_r.py reads: Rscript reference.R
# Last run with R 4.2.2 and Debian 12's survival, sandwich and lmerTest.
suppressMessages({library(survival); library(sandwich); library(lmerTest)})
d <- read.csv("rows.csv")
found <- NULL
keep <- function(case, effect = NA, interval = c(NA, NA), p = NA) {
  found <<- rbind(found, data.frame(case, effect, low = interval[1], high = interval[2], p))
}

test <- wilcox.test(d$value[d$two == 1], d$value[d$two == 0], conf.int = TRUE)
keep("Mann-Whitney", test$estimate, test$conf.int, test$p.value)
keep("Mann-Whitney, ties", p = wilcox.test(round(value) ~ two, d, exact = FALSE)$p.value)
keep("Kruskal-Wallis, ties", p = kruskal.test(round(value) ~ three, d)$p.value)
test <- cor.test(round(d$value), d$three, method = "kendall", exact = FALSE, continuity = TRUE)
keep("trend, ties", p = test$p.value)

for (term in c("two", "three")) {
  fit <- lm(reformulate(c("age", term), "value"), d)
  se <- sqrt(max(vcov(fit)[3, 3], vcovHC(fit, "HC2")[3, 3]))
  effect <- coef(fit)[3]
  keep(paste("regression on", term), effect, effect + qt(c(0.025, 0.975), fit$df) * se,
       2 * pt(-abs(effect / se), fit$df))
}
fit <- lm(value ~ age + factor(three), d)
joint <- function(v) pf(drop(coef(fit)[3:4] %*% solve(v[3:4, 3:4], coef(fit)[3:4])) / 2, 2, fit$df, lower.tail = FALSE)
keep("regression on three unordered", p = max(joint(vcov(fit)), joint(vcovHC(fit, "HC2"))))

test <- t.test(d$value[17:25], d$value[1:9], paired = TRUE)
keep("paired", test$estimate, test$conf.int, test$p.value)
row <- coef(summary(lmer(value ~ age + site + (1 | patient), d)))["site", ]
keep("partly paired", row[1], row[1] + qt(c(0.025, 0.975), row[3]) * row[2], row[5])
keep("three visits", p = anova(lmer(value ~ factor(visit) + (1 | trio), d))[["Pr(>F)"]])

d$z <- d$value / sd(d$value)
fit <- coxph(Surv(time, event) ~ z + age, d)
keep("Cox", coef(fit)[1], confint(fit)[1, ], coef(summary(fit))[1, 5])
keep("Cox, drift", p = cox.zph(fit)$table[1, 3])
fit <- coxph(Surv(time, event) ~ z + age, d[-(1:7), ])
keep("Cox, some missing", coef(fit)[1] * sd(d$z[-(1:7)]), confint(fit)[1, ] * sd(d$z[-(1:7)]), coef(summary(fit))[1, 5])

# Firth's penalty, from coxph's own likelihood and information at given coefficients.
firth <- function(case, d) {
  penalised <- function(z, age) {
    at <- coxph(Surv(time, rare) ~ z + age, d, init = c(z, age), iter.max = 0)
    at$loglik[1] - log(det(at$var)) / 2
  }
  profile <- function(z) optimize(function(age) penalised(z, age), c(-0.4, 0.4), maximum = TRUE, tol = 1e-7)$objective
  top <- optimize(profile, c(-12, 12), maximum = TRUE, tol = 1e-6)
  fall <- function(z) top$objective - profile(z) - qchisq(0.95, 1) / 2
  ends <- sapply(c(-8, 16), function(far) uniroot(fall, sort(top$maximum + c(0, far)), tol = 1e-6)$root)
  keep(case, top$maximum, ends, pchisq(2 * (top$objective - profile(0)), 1, lower.tail = FALSE))
}
firth("Firth", d)
firth("Firth, separated", transform(d, z = rare / sd(rare)))
write.csv(found, "reference.csv", row.names = FALSE, quote = 1)
