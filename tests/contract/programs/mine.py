from voxline.tts import Audio, Voice


class Mine(Voice):
    name, rate, language = "mine", 24_000, "en"

    def synthesize(self, phrase):
        yield Audio(my_model.speak(phrase.text))  # mono floats, from -1 to 1
