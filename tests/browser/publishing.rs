//! The scenarios of content-ops, with Chromium as the host's browser tool.

use crate::{
    chromium::Chromium,
    content_ops::{host::Hands, scenarios::tests_with},
    support::eventually,
};

impl Hands for Chromium {
    fn open(&mut self, url: &str) {
        self.go(url);
    }

    fn dialog(&self) -> Option<String> {
        self.eval("document.querySelector(':modal p')?.textContent").as_str().map(str::to_owned)
    }

    fn fill(&mut self, text: &str) {
        self.type_into("textarea", text);
    }

    fn field(&self) -> String {
        self.eval("document.querySelector('textarea').value").as_str().unwrap().to_owned()
    }

    fn press(&mut self, button: &str) {
        self.eval("window.isOld = true");
        self.click(&format!("#{button}"));
        let has_loaded = "!window.isOld && document.readyState === 'complete'";
        eventually("the next page", || (self.eval(has_loaded) == true).then_some(()));
    }

    fn posts(&self) -> Vec<String> {
        let texts = self.eval("[...document.querySelectorAll('article')].map((post) => post.textContent)");
        serde_json::from_value(texts).unwrap()
    }
}

tests_with!(Chromium::start().expect("chromium and chromedriver are on PATH"));
