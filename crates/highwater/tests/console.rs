//! The console's pages in Chromium. `HIGHWATER_SCREENSHOTS=FOLDER` keeps a picture of each.

#![allow(clippy::unwrap_used, clippy::panic, reason = "that is how a test fails")]

mod support;

use highwater_testkit::browser::{Browser, ENTER, Served, TAB};
use highwater_testkit::ends::kind;
use serde_json::json;
use support::Trial;

#[test]
fn a_shop_is_watched_mended_and_set_up_from_its_pages() {
    let trial = Trial::new(kind("sqlite"), kind("sqlite"));
    trial.run("demo .");
    let file = trial.folder.path().join("highwater.yaml");
    let job = std::fs::read_to_string(&file).unwrap().replace("\ntables:", "schedule: 15 minutes\n\ntables:");
    std::fs::write(&file, &job).unwrap();
    let [shop, warehouse] =
        ["shop.db", "warehouse.db"].map(|name| rusqlite::Connection::open(trial.folder.path().join(name)).unwrap());
    let ask = |sql: &str| warehouse.query_row(sql, [], |row| row.get::<_, f64>(0)).unwrap();
    for day in 1..=20 {
        let (new, changed) = (5 + day * 7 % 23, 150 + day * 37 % 200);
        let sql = format!(
            "INSERT INTO orders SELECT NULL, 1, 'paid', iif(id = 1 AND {day} % 9 = 2, -amount, amount), datetime('now') FROM orders LIMIT {new};
             UPDATE orders SET status = 'day {day}', updated_at = datetime('now') WHERE id % {changed} = 3;
             DELETE FROM orders WHERE id BETWEEN {day}00 AND {day}00 + {day} % 5;
             INSERT INTO page_views SELECT NULL, path FROM page_views LIMIT {changed}"
        );
        shop.execute_batch(&sql).unwrap();
        trial.run("run --table orders --table page_views");
    }
    let (served, browser) = (Served::start(trial.command("serve")), Browser::start());
    browser.open(&served.url);
    browser.wait_for("[data-table=ledger]", "OK");
    browser.wait_for("[data-table=page_views]", "290 inserted");
    browser.offer_screenshot("tables");

    // By keyboard alone, to a table and its button.
    let tab_to = |words: &str| {
        let is_there = |_: &u8| {
            browser.press(TAB);
            browser.evaluate("document.activeElement.innerText") == words
        };
        (0..20).find(is_there).unwrap_or_else(|| panic!("no way to {words}"));
        browser.press(ENTER);
    };
    tab_to("orders");
    browser.wait_for("h1", "orders");
    for kind in ["inserted", "updated", "deleted", "rejected", "finished"] {
        assert_ne!(browser.evaluate(&format!("document.querySelectorAll('rect.{kind}').length")), 0, "{kind}");
    }
    browser.offer_screenshot("runs");
    let background = || browser.evaluate("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.click("#theme");
    assert_ne!(background(), light);
    browser.offer_screenshot("runs-dark");
    warehouse.execute_batch("UPDATE orders SET amount = 0 WHERE id = 7").unwrap();
    tab_to("Verify");
    browser.wait_for("#runs", "id = 7: differs in amount");
    assert_ne!(background(), light, "the theme is remembered");
    browser.click("#theme");
    browser.click("[popovertarget=refresh]");
    browser.offer_screenshot("refresh");
    browser.click("[value=refresh]");
    browser.wait_for("#runs tbody tr", "full refresh");
    assert_eq!(ask("SELECT amount FROM orders WHERE id = 7"), 2.59);

    browser.click("[href$=plan]");
    browser.wait_for("main", "SELECT");
    browser.offer_screenshot("plan");

    browser.click("[href$=rejected]");
    browser.wait_for("section h2", "not_negative 3");
    browser.offer_screenshot("rejected");
    browser.click("tbody a");
    browser.fill("#value3", "1234.5");
    browser.offer_screenshot("mend");
    browser.click("#recycle");
    browser.wait_for("main", "is in the table");
    browser.click("tbody a");
    browser.click("#discard");
    browser.wait_for("section h2", "not_negative 1");
    assert_eq!(
        [ask("SELECT count(*) FROM orders WHERE amount = 1234.5"), ask("SELECT count(*) FROM \"e$_orders\"")],
        [1.0, 1.0]
    );

    browser.click("[href$=settings]");
    browser.wait_for(".timeline", "Merged");
    assert_eq!(browser.evaluate("document.getElementById('window').checkVisibility()"), false);
    browser.click("#mode [value=window]");
    browser.fill("#window_size", "soon");
    browser.wait_for("#preview", "soon is no span of time");
    browser.fill("#window_size", "2 days");
    browser.click("[name=indexes][value=secondary]");
    browser.wait_for(".difference", "+ indexes: [secondary]");
    browser.wait_for(".timeline", "Replaced");
    browser.offer_screenshot("settings");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), job);
    browser.click("#save:enabled");
    browser.wait_for("#preview", "Saved");
    let expected = job.replace("mode: merge", "mode: window").replace("    deletes: missing\n", "");
    let expected = expected
        .replace("not_negative}\n", "not_negative}\n    window: {behind_max: 2 days}\n    indexes: [secondary]\n");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), expected);
    browser.click("[value=run]");
    served.until("/api/tables/orders", |table| {
        table["mode"] == "window" && table["last_run"]["action"] == "run" && table["status"] == "ok"
    });
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn behind_a_token_progress_is_live_and_data_stays_text() {
    const MARKUP: &str = "<img src=x onerror=alert(1)>";
    let mut trial = Trial::new(kind("postgres"), kind("postgres"));
    trial.source.sql(&format!(
        "CREATE TABLE t (id integer PRIMARY KEY, \"{MARKUP}\" text, note text);\nINSERT INTO t VALUES (1, '{MARKUP}', E'\\na\\r\\nb')"
    ));
    let slow = "SELECT n, repeat('x', 200) AS filler FROM generate_series(1, 30000) n WHERE n < 30000 OR pg_sleep(600) IS NULL";
    let checked = json!({ "from": "t", "on_error": "reject", "checks": [{ "condition": "id > 1", "name": MARKUP }] });
    trial.job(&json!({ "tables": { MARKUP: checked, "slow": { "query": slow } } }));
    let mut serve = trial.command("serve");
    serve.env("HIGHWATER_TOKEN", "a-token-that-is-long-enough");
    let (served, browser) = (Served::start(serve), Browser::start());
    let shows_as_text = |selector: &str| {
        browser.wait_for(selector, MARKUP);
        assert_eq!(browser.evaluate("document.querySelectorAll('main img').length"), 0);
    };

    browser.open(&served.url);
    browser.fill("[name=token]", &format!("wrong{ENTER}"));
    browser.wait_for("main", "not the token");
    browser.fill("[name=token]", &format!("a-token-that-is-long-enough{ENTER}"));
    shows_as_text("tbody");
    browser.click("[data-table=slow] a");
    browser.click("[value=run]");
    browser.wait_for("#health", "Running");
    browser.click(".brand");
    browser.wait_for("[data-table=slow] .outcome", ",");
    browser.fill("#filter", "slo");
    assert_eq!(browser.evaluate("document.querySelector('tbody').innerText.includes('img')"), false);

    browser.open(&served.url);
    browser.click("tbody a");
    browser.click("[value=run]");
    browser.wait_for("#runs tbody", "OK");
    for (tab, place) in [("plan", "pre"), ("settings", "#settings"), ("rejected", "tbody")] {
        browser.click(&format!(".tabs [href$={tab}]"));
        shows_as_text(place);
    }
    browser.click("tbody a");
    browser.fill("#value0", "2");
    shows_as_text("form.narrow");
    browser.click("#recycle");
    browser.wait_for("main", "is in the table");
    assert_eq!(trial.rows(MARKUP, &["id", MARKUP, "note"]), [format!("2|{MARKUP}|\na\r\nb")]);
    assert_eq!(browser.complaints(), [""; 0]);

    browser.click(".brand");
    browser.wait_for("h1", "Tables");
    served.stop();
    browser.wait_for("main", "does not answer");
}
